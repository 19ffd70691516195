// Finds the options that were set but would have no effect, so that none is ever ignored in silence.

import { isDeepStrictEqual } from 'node:util';
import { isPreset } from '../algorithms/choice.js';
import type { Algorithm } from '../algorithms/interface/definition.js';
import { isOnnxPath, PRESET_NAMES } from '../model/architecture.js';
import { presetOf } from '../model/presets.js';
import { LocalSgdError } from '../support/errors.js';
import type { Warn } from '../support/warnings.js';
import { listed } from '../support/wording.js';
import { definitionOf } from './algorithm-choice.js';
import { CODE_KEYS } from './code-options.js';
import { originsOf } from './origins.js';
import { ownerOf, ownKeysOf } from './own-options.js';
import { isPrivate, PRIVATE_KEYS } from './privacy-options.js';
import { isForProtocol, isReadBy, protocolsUsing } from './protocols.js';
import { keysOf, type TrainConfig, type TrainKey } from './train-options.js';

/** The options of the `data` and `model` sections that apply to a custom model. */
const FOR_CUSTOM_MODEL =
  /^(model\.(custom|init)|data\.(train|test|(test|validation|nodeTest)Fraction|task|partition|edition))$/;

export function definitionFor(config: TrainConfig): Algorithm {
  return definitionOf(config.schema, config.get('algorithm'));
}

function precedenceOf(config: TrainConfig, key: TrainKey): number {
  return config.setting(key).precedence ?? 0;
}

/** Whether the user set the option to a value other than the one that it would have anyway. */
export function differsFromDefault(config: TrainConfig, key: TrainKey): boolean {
  return config.isSet(key) && !isDeepStrictEqual(config.get(key), config.without(key).get(key));
}

function settleProtocol(config: TrainConfig, warn: Warn): TrainConfig {
  const { name, protocol: own } = definitionFor(config);
  const protocol = config.get('sync.protocol');
  if (protocol === own) return config;
  const origins = originsOf(config);
  if (!config.isGiven('algorithm')) {
    if (protocol !== 'none') return config;
    throw origins.error(
      'sync.protocol',
      'is none, which needs an algorithm that sends nothing. Use --algorithm local.',
    );
  }
  // A preset may give way to another protocol, since it is only defaults. Any other algorithm would be lost.
  const yielding: TrainKey[] = isPreset(name) ? ['sync.protocol', 'algorithm'] : ['sync.protocol'];
  const callersDefault = yielding.find((key) => !config.isSet(key));
  if (callersDefault) return settleProtocol(config.without(callersDefault), warn);
  const problem = `${origins.place('sync.protocol')} is ${protocol}, but ${origins.place('algorithm')} is ${name}, which uses ${own}.`;
  const ambient = yielding.filter((key) => origins.isAmbient(key));
  if (ambient.length === 0) throw new LocalSgdError('INVALID_OPTION', `${problem} Leave one out.`);
  const [loser] = ambient.sort((a, b) => precedenceOf(config, a) - precedenceOf(config, b));
  warn('OPTION', `${problem} ${loser} is ignored.`);
  return settleProtocol(config.without(loser), warn);
}

/** Where two options decide the same thing, keeps the one from the layer with the higher precedence. */
function settleAlternatives(
  config: TrainConfig,
  usual: TrainKey,
  other: TrainKey,
  subject: string,
): TrainConfig {
  if (config.isSet(usual) && !config.isGiven(other) && config.get(other) !== undefined) {
    const origins = originsOf(config);
    throw origins.error(
      usual,
      `would be ignored: ${origins.place(other)} says ${subject}. Set that instead.`,
    );
  }
  if (!config.isGiven(usual) || !config.isGiven(other)) return config;
  const lead = precedenceOf(config, usual) - precedenceOf(config, other);
  if (lead === 0 && differsFromDefault(config, usual)) {
    const origins = originsOf(config);
    throw new LocalSgdError(
      'INVALID_OPTION',
      `${origins.place(usual)} and ${origins.place(other)} both say ${subject}. Give one of them.`,
    );
  }
  return config.without(lead > 0 ? other : usual);
}

/** To go on without privacy would leak, and a run that escapes its attack would flatter its algorithm. */
export function isNeverDropped(key: string): boolean {
  return [...PRIVATE_KEYS, 'attack.kind'].includes(key);
}

/** Why the option belongs to another algorithm or protocol than the run's, if it does. */
export function whyForeign(config: TrainConfig, key: TrainKey): string | undefined {
  const [definition, protocol] = [definitionFor(config), config.get('sync.protocol')];
  const owner = ownerOf(config.schema.options.get(key));
  if (owner !== undefined) {
    if (ownKeysOf(definition).includes(key)) return undefined;
    return owner === definition.name
      ? `it is for another algorithm named ${owner}`
      : `it is for ${owner}, and this run's algorithm is ${definition.name}`;
  }
  if (isForProtocol(key, protocol) || isReadBy(definition, key, protocol)) return undefined;
  return `it is for ${listed(protocolsUsing(key) ?? [])}, and this run's protocol is ${protocol}`;
}

/** Why another option's value leaves this one with no effect, if it does. */
function whyUnused(config: TrainConfig, key: TrainKey): string | undefined {
  const definition = definitionFor(config);
  if (isReadBy(definition, key, config.get('sync.protocol'))) return undefined;
  const [section, name] = key.split('.');
  if (
    (section === 'model' || section === 'data') &&
    config.get('model.custom') &&
    !FOR_CUSTOM_MODEL.test(key)
  )
    return 'the model is a custom one';
  if (section === 'local' || section === 'server') {
    const optimizer = config.get(`${section}.optimizer`);
    const unused = optimizer === 'sgd' ? ['beta1', 'beta2', 'epsilon'] : ['momentum', 'nesterov'];
    if (unused.includes(name)) return `${section}.optimizer is ${optimizer}`;
    if (name === 'nesterov' && config.get(`${section}.momentum`) === 0) return `${section}.momentum is 0`;
  }
  if (key === 'sync.errorFeedback' && config.get('sync.compress') === 'none')
    return 'nothing is compressed; see --compress';
  if (key === 'attack.nodes' && config.get('attack.kind') === 'none')
    return 'there is no attack; see --attack';
  if (section === 'privacy' && !isPrivate((other) => config.get(other)))
    return 'the run is not private; see --dp-epsilon';
  if (key === 'baseline.repeat' && !config.get('baseline.enabled')) return 'the baseline is off';
  const haveOwnModels = definition.scored !== undefined || config.get('model.localLayers')?.length;
  if (
    key === 'eval.nodes' &&
    config.get(key) !== 0 &&
    config.get('sync.protocol') === 'server' &&
    !haveOwnModels
  )
    return 'under the server protocol, nodes keep no models to score';
  const hasInit = config.get('model.init') !== undefined;
  if (key === 'model.initWeightsOnly' && !hasInit) return 'there are no starting weights; see --init';
  const type = config.get('model.type');
  if (isOnnxPath(type) && /^model\.(hidden|norm|activation|bias|output\.)/.test(key))
    return 'an ONNX file has its own layers';
  // A saved model may bring any layers.
  if (key === 'model.norm' && !presetOf(type) && !(hasInit && type === 'auto'))
    return `it is for ${listed(PRESET_NAMES)}; see --model`;
  if (key === 'model.hidden' && presetOf(type)) return `${type} has its own layers`;
  if (key === 'model.activation' && presetOf(type)) return `${type} has its own, relu`;
  if (key === 'model.activation' && !config.get('model.hidden')?.length && !hasInit)
    return 'the model has no hidden layers; see --hidden';
  if (key === 'network.rowSeconds' && config.get('network.bandwidth') === undefined)
    return 'network.bandwidth is not set';
  return undefined;
}

function checkProcesses(config: TrainConfig): void {
  const origins = originsOf(config);
  const nprocs = config.get('nprocs');
  const inCode = CODE_KEYS.find((key) => config.get(key));
  if (inCode && config.get('backend') === 'cuda')
    throw origins.error(
      inCode,
      'runs in JavaScript, which the cuda backend cannot call. Use the cpu backend.',
    );
  if (config.get('precision') === 'tf32' && config.get('backend') !== 'cuda')
    throw origins.error(
      'precision',
      "is tf32, which needs a GPU's tensor cores. Add --backend cuda, or leave it out.",
    );
  if (nprocs === 0 && config.get('backend') === 'cuda') {
    throw origins.error(
      'nprocs',
      `is 0, which uses no GPU, but ${origins.place('backend')} is cuda. Leave one out.`,
    );
  }
}

/**
 * Returns the config without the options that have no effect. Each that the user changed gets a warning or an
 * error.
 */
export function optionsInForce(given: TrainConfig, warn: Warn): TrainConfig {
  checkProcesses(given);
  let config = settleProtocol(given, warn);
  if (config.get('model.custom') && config.get('model.localLayers')?.length)
    throw originsOf(config).error(
      'model.localLayers',
      'names layers, but the model is a custom one, which has none. Use a built-in model, or an algorithm without local layers.',
    );
  for (const key of keysOf(config)) {
    if (!config.isGiven(key)) continue;
    const foreign = whyForeign(config, key);
    const reason = foreign ?? whyUnused(config, key);
    if (reason === undefined) continue;
    if (differsFromDefault(config, key)) {
      const origins = originsOf(config);
      if (foreign && (!origins.isAmbient(key) || isNeverDropped(key))) {
        throw new LocalSgdError(
          'INVALID_OPTION',
          `${origins.place(key)} would be ignored: ${reason}. Leave it out, or choose another --algorithm.`,
        );
      }
      warn('OPTION', `${origins.place(key)} is ignored: ${reason}.`);
    }
    config = config.without(key);
  }
  config = settleAlternatives(config, 'local.steps', 'local.epochs', 'how long a node trains');
  return settleAlternatives(config, 'sync.topology', 'sync.matrix', 'who contacts whom');
}
