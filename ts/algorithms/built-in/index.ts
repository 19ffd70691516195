import { choco } from './choco.js';
import { diloco } from './diloco.js';
import { distfedpaq } from './distfedpaq.js';
import { ditto } from './ditto.js';
import { dpsgd } from './dpsgd.js';
import { fedadam } from './fedadam.js';
import { fedavg } from './fedavg.js';
import { fedbuff } from './fedbuff.js';
import { feddyn } from './feddyn.js';
import { fednova } from './fednova.js';
import { fedpaq } from './fedpaq.js';
import { fedper } from './fedper.js';
import { fedprox } from './fedprox.js';
import { fedyogi } from './fedyogi.js';
import { kgt } from './kgt.js';
import { local } from './local.js';
import { scaffold } from './scaffold.js';
import { sgp } from './sgp.js';

export const BUILT_IN = {
  distfedpaq,
  fedavg,
  fedpaq,
  fedprox,
  scaffold,
  fedadam,
  diloco,
  dpsgd,
  choco,
  fednova,
  feddyn,
  fedyogi,
  fedper,
  ditto,
  fedbuff,
  kgt,
  sgp,
  local,
};

export type AlgorithmName = keyof typeof BUILT_IN;
