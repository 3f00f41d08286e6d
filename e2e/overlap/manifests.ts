// Objects that say which version of an application they belong to. Only `values` is a ConfigMap, whose
// content the ledger may not hash.
import type { ApplyOptions } from '../../src/index.js';
import { noted } from '../rollout/app.js';
import { configMap, object, serviceAccount, type Json } from '../support/index.js';
import type { Verb } from './scene.js';

const RBAC = 'rbac.authorization.k8s.io';
const of = (version: string) => ({ metadata: { labels: { version } } });

export const member = (name: string, version: string, notes = {}) =>
  noted(serviceAccount(name, '', of(version)), notes);

export const values = (key: string, notes = {}, name = 'values') =>
  noted(configMap(name, '', { data: { key } }), notes);

/** Each version changes an immutable field. */
export const recreated = (name: string, version: string, notes = {}) =>
  noted(
    object(`${RBAC}/v1`, 'RoleBinding', name, '', {
      ...of(version),
      roleRef: { apiGroup: RBAC, kind: 'Role', name: `role-${version}` },
    }),
    { recreate: 'true', ...notes },
  );

/** It is named after its event, unless `notes` give another. */
export const hook = (
  name: string,
  version: string,
  notes: Record<string, string | number> = { hook: name },
) =>
  noted(
    object('v1', 'Pod', name, '', {
      ...of(version),
      spec: { restartPolicy: 'Never', containers: [{ name: 'main', image: 'example.invalid/hook:1' }] },
    }),
    notes,
  );

export const everyHook = (version: string) =>
  ['install', 'upgrade', 'delete'].flatMap((event) => [
    hook(`pre-${event}`, version),
    hook(`post-${event}`, version),
  ]);

export const apply =
  (objects: Json[], own: ApplyOptions = {}): Verb =>
  (inventory, options) =>
    inventory.apply(objects, { ...options, ...own });

export const remove: Verb = (inventory, options) => inventory.delete(options);

export const adopt =
  (name: string): Verb =>
  (inventory, options) =>
    inventory.adopt({ names: [`serviceaccount/${name}`] }, options);

export const record =
  (name: string): Verb =>
  (inventory, options) =>
    inventory.record([serviceAccount(name)], options);

export const release =
  (names: string[] | 'all'): Verb =>
  (inventory, options) =>
    inventory.release(names === 'all' ? names : names.map((name) => `serviceaccount/${name}`), options);

/** To be run as the inventory's new name. */
export const rename: Verb = (inventory, options) =>
  inventory.adopt({ from: 'inventory:web' }, { ...options, retire: true });
