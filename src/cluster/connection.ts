import type { Connection } from '../inventory/run/target.js';
import { InputError } from '../manifest/errors.js';

// A symbol keeps it out of the public type and of JSON, and survives `{ ...cluster }`.
const CONNECTION = Symbol('connection');

export const attachConnection = <T extends object>(cluster: T, connection: Connection): T =>
  Object.assign(cluster, { [CONNECTION]: connection });

export function connectionOf(cluster: object): Connection {
  if (CONNECTION in cluster) return cluster[CONNECTION] as Connection;
  throw new InputError('the cluster must be one that connect() returned');
}
