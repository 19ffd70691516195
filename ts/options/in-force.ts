// Finds the options that were set but would have no effect, so that none is ever ignored in silence.

import { isDeepStrictEqual } from 'node:util';
import type { ProtocolName } from '../algorithms/interface/definition.js';
import { ALGORITHMS } from '../algorithms/presets.js';
import { PRESET_NAMES } from '../model/architecture.js';
import { presetOf } from '../model/presets.js';
import { LocalSgdError } from '../support/errors.js';
import type { Warn } from '../support/warnings.js';
import { listed } from '../support/wording.js';
import { CODE_KEYS } from './code-options.js';
import { originsOf } from './origins.js';
import { TRAIN_KEYS, type TrainConfig, type TrainKey } from './train-options.js';

/** The protocols that use each option, where not all do. A key that ends in a dot is a whole section. */
const USED_BY: Readonly<Record<string, readonly ProtocolName[]>> = {
  'server.': ['server'],
  'sync.errorFeedback': ['server'],
  'sync.controlVariates': ['server'],
  'sync.aggregate': ['server'],
  'sync.participants': ['gossip', 'server'],
  'sync.groups': ['gossip'],
  'sync.topology': ['gossip', 'mesh'],
  'sync.matrix': ['gossip', 'mesh'],
  'sync.rate': ['gossip', 'mesh'],
};

/** The options of the `data` and `model` sections that apply to a custom model. */
const FOR_CUSTOM_MODEL = /^(model\.(custom|init)|data\.(train|test|testFraction|task|partition|edition))$/;

export function protocolsUsing(key: string): readonly ProtocolName[] | undefined {
  return USED_BY[key] ?? USED_BY[key.slice(0, key.indexOf('.') + 1)];
}

function precedenceOf(config: TrainConfig, key: TrainKey): number {
  return config.setting(key).precedence ?? 0;
}

/** Whether the user set the option to a value other than the one that it would have anyway. */
function differsFromDefault(config: TrainConfig, key: TrainKey): boolean {
  return config.isSet(key) && !isDeepStrictEqual(config.get(key), config.without(key).get(key));
}

function settleProtocol(config: TrainConfig, warn: Warn): TrainConfig {
  const [algorithm, protocol] = [config.get('algorithm'), config.get('sync.protocol')];
  const own = ALGORITHMS[algorithm]['sync.protocol'];
  if (!config.isGiven('algorithm') || protocol === own) return config;
  const callersDefault = (['sync.protocol', 'algorithm'] as const).find((key) => !config.isSet(key));
  if (callersDefault) return config.without(callersDefault);
  const origins = originsOf(config);
  const problem = `${origins.place('sync.protocol')} is ${protocol}, but ${origins.place('algorithm')} is ${algorithm}, which uses ${own}.`;
  const ambient = (['sync.protocol', 'algorithm'] as const).filter((key) => origins.isAmbient(key));
  if (ambient.length === 0) throw new LocalSgdError('INVALID_OPTION', `${problem} Leave one out.`);
  const [loser] = ambient.sort((a, b) => precedenceOf(config, a) - precedenceOf(config, b));
  warn('OPTION', `${problem} ${loser} is ignored.`);
  return config.without(loser);
}

/** Where two options decide the same thing, keeps the one from the layer with the higher precedence. */
function settleAlternatives(
  config: TrainConfig,
  usual: TrainKey,
  other: TrainKey,
  subject: string,
): TrainConfig {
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

/** Why another option's value leaves this one with no effect, if it does. */
function whyUnused(config: TrainConfig, key: TrainKey): string | undefined {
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
  if (key === 'baseline.repeat' && !config.get('baseline.enabled')) return 'the baseline is off';
  if (key === 'eval.nodes' && config.get(key) !== 0 && config.get('sync.protocol') === 'server')
    return 'under the server protocol, nodes keep no models to score';
  const hasInit = config.get('model.init') !== undefined;
  if (key === 'model.initWeightsOnly' && !hasInit) return 'there are no starting weights; see --init';
  const type = config.get('model.type');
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
  const protocol = config.get('sync.protocol');
  for (const key of TRAIN_KEYS) {
    if (!config.isGiven(key)) continue;
    const users = protocolsUsing(key);
    const isForeign = users !== undefined && !users.includes(protocol);
    const reason = isForeign
      ? `it is for ${listed(users)}, and this run's protocol is ${protocol}`
      : whyUnused(config, key);
    if (reason === undefined) continue;
    if (differsFromDefault(config, key)) {
      const origins = originsOf(config);
      if (isForeign && !origins.isAmbient(key)) {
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
