import type { Manifest, ObjectInput } from '../manifest/object.js';
import type { Condition } from './outcome.js';

/** Any object, as plain JSON. */
export interface Owner {
  apiVersion: string;
  kind: string;
  metadata: {
    name: string;
    namespace?: string;
    uid: string;
    generation?: number;
    deletionTimestamp?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
  };
  [field: string]: unknown;
}

export interface Context {
  /** Aborts at the step's deadline, and under `runController` when the owner changes or is deleted. */
  signal: AbortSignal;
  /**
   * Reads an object with the owner's rights, by default from the namespace of its members.
   * `runController` then renders again whenever that object changes, appears or goes.
   */
  read: (object: {
    apiVersion: string;
    kind: string;
    namespace?: string;
    name: string;
  }) => Promise<Manifest | undefined>;
  /** 32 secret bytes that are the same for this owner in every step and replica: for generated passwords. */
  seed: () => Promise<Buffer>;
}

/** What may differ from one owner to the next. */
export interface Settings {
  /** Members are handled with the rights of this account, in the owner's namespace. By default, the operator's. */
  serviceAccountName?: string;
  /** How often to render again when nothing has changed. Five minutes by default. */
  intervalMs?: number;
  /** Delete the members that are no longer rendered. On by default. */
  prune?: boolean;
  /** Take existing objects that no inventory owns. */
  adopt?: boolean;
  /** Let an empty render prune every member. */
  allowEmpty?: boolean;
  /** Render and apply nothing. Deleting the owner still cleans up. */
  suspend?: boolean;
  /** When the owner is deleted, release its members and leave them running. */
  retain?: boolean;
}

/** The objects to apply, or under `record` those that the hook has applied itself. */
export type Rendered = readonly ObjectInput[] | { record: readonly ObjectInput[] };

export interface ReconcilerOptions<O = Owner> {
  /** The operator's own namespace. Whoever can write ConfigMaps there can have the operator delete anything. */
  ledgerNamespace: string;
  /** Never called to delete. If it throws, nothing is applied or pruned. */
  render: (owner: O, context: Context) => Rendered | Promise<Rendered>;
  /** Runs before `render`, and throws to refuse the owner. Never called to delete. */
  preflight?: (owner: O, context: Context) => unknown;
  /** Runs after the status is written. `objects` is empty if nothing was rendered; `error` is null if none. */
  onStatus?: (status: {
    owner: O;
    objects: readonly ObjectInput[];
    conditions: Condition[];
    error: Error | null;
  }) => unknown;
  settings?: (owner: O) => Settings;
  /** Turn it off where another controller owns the owners' `Ready` condition. */
  writeStatus?: boolean;
  /** Two operators with the same owners need one each. `kube-inventory.dev/cleanup` by default. */
  finalizer?: string;
  /** How long the lock of a killed operator holds up the next one. 15 seconds by default. */
  lockTtlMs?: number;
}
