import type { ObjectId } from '../../../inventory/result.js';
import type { OwnerReference } from '../../../kube/resource.js';
import type { Manifest, ObjectInput } from '../../../manifest/object.js';
import type { Condition } from './outcome.js';

/** Any object, as plain JSON. */
export interface Owner {
  apiVersion: string;
  kind: string;
  metadata: {
    name: string;
    namespace?: string;
    uid: string;
    resourceVersion?: string;
    generation?: number;
    generateName?: string;
    creationTimestamp?: string;
    deletionTimestamp?: string;
    deletionGracePeriodSeconds?: number;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
    finalizers?: string[];
    ownerReferences?: (OwnerReference & { blockOwnerDeletion?: boolean })[];
  };
  [field: string]: unknown;
}

/** What may differ from one owner to the next. */
export interface Settings {
  /** Members are handled with the rights of this account, in the owner's namespace. By default, the operator's. */
  serviceAccountName?: string;
  /** How often to render again when nothing has changed. Five minutes by default. */
  intervalMs?: number;
  /** `Ready` is true only while every member is ready, and pruning waits for that. */
  wait?: boolean;
  /** Delete the members that are no longer rendered. On by default. */
  prune?: boolean;
  /** Prune before anything is applied, for a member that holds the port or quota that its successor needs. */
  pruneFirst?: boolean;
  /** Refuse, before any write, a render that would delete more members than this. Deleting the owner has no limit. */
  maxPrune?: number;
  /** Delete a Namespace or CRD although it holds objects that are not ours. Kept objects still hold it. */
  dangerousDeleteContents?: boolean;
  /** Take existing objects that no inventory owns, and the ledger of a vanished owner of the same name. */
  adopt?: boolean;
  /** Once for each owner, take the objects that an earlier operator made for it. */
  adoptLegacy?: {
    /** In any of kubectl's spellings. Objects with an ownerReference to the owner are taken. */
    kinds: readonly string[];
    /** Also take those in the owner's namespace that match this label selector. */
    selector?: string;
    /** The earlier operator's field managers. Their fields go if they are not rendered. */
    fieldManagers?: readonly string[];
  };
  /** Members point at their owner, wherever that is legal. */
  ownerReferences?: boolean;
  /** Let an empty render prune every member. */
  allowEmpty?: boolean;
  /** Render and apply nothing. Deleting the owner still cleans up. */
  suspend?: boolean;
  /** When the owner is deleted, release its members and leave them running. */
  retain?: boolean;
}

export interface RenderedSet<State = unknown> {
  objects: readonly ObjectInput[];
  /** For the objects that name none. By default the owner's. */
  namespace?: string;
  /** Handed to `status`. It is stored nowhere. */
  state?: State;
  /** When to render again, if that is sooner than the interval. */
  requeueAfterMs?: number;
  /** A name for all that they were rendered from. While it stays the same, no intact member is rewritten. */
  inputs?: string;
  /** A commit or a note, for the ledger's history and for `status`. */
  revision?: string;
  /** Values from a Secret that the objects hold. They are masked in every message. */
  sensitive?: readonly string[];
}

/** The objects to apply, or under `record` those that `render` has applied itself. */
export type Rendered<State = unknown> =
  readonly ObjectInput[] | RenderedSet<State> | { record: readonly ObjectInput[] };

export interface Member extends ObjectId {
  /** `waiting` also while a change to it is not written yet, however the live object stands. */
  health: 'ready' | 'waiting' | 'failed';
  /** The live object is what the owner's current spec renders. */
  upToDate: boolean;
  /** Why it is not ready. */
  healthMessage?: string;
  /** The live object, if it exists and could be read. A Secret has no data. */
  object?: Manifest;
}

/** An operator's own part of an owner's status. */
export interface OwnStatus {
  /** Fields of `status`. One that is no longer returned is removed. */
  fields?: Record<string, unknown>;
  /** Each replaces the condition of its type. The library sets `observedGeneration` and `lastTransitionTime`. */
  conditions?: readonly { type: string; status: string; reason: string; message?: string }[];
  /** Lowers `Ready`, from `True` to `Unknown` to `False`. It never raises it. */
  ready?: { status: 'True' | 'False' | 'Unknown'; reason: string; message?: string };
}

/** `finalize` is to be called again by then. `Ready` shows the message. */
interface Unfinished {
  retryAfterMs: number;
  message?: string;
}

type Awaitable<T> = T | Promise<T>;

/** `State` is the type of what `render` hands to `status`. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- with `O` given, TypeScript infers no other parameter
export interface ReconcilerOptions<O = Owner, State = any> {
  /** The operator's own namespace. Whoever can write ConfigMaps there can have the operator delete anything. */
  ledgerNamespace: string;
  /** Never called to delete. If it throws, nothing is applied or pruned. */
  render: (owner: O, context: Context) => Awaitable<Rendered<State>>;
  /** Runs before `render`, and throws to refuse the owner. Never called to delete. */
  preflight?: (owner: O, context: Context) => unknown;
  /** Adds to the step's one status write. `revision` is the render's, in a step that ends `Applied`. */
  status?: (
    step: {
      owner: O;
      members: Member[];
      ready: Condition;
      revision?: string;
      /** Absent while `render` waits or fails. */
      state?: State;
    },
    context: Context,
  ) => Awaitable<OwnStatus | undefined>;
  /** Turn it off if `status` does not use `members`, which saves reading and following them. */
  statusReadsMembers?: boolean;
  /** Runs before any member is deleted, until it returns nothing. */
  // eslint-disable-next-line @typescript-eslint/no-invalid-void-type -- a function with no `return` gives void
  finalize?: (owner: O, context: Context) => Awaitable<Unfinished | undefined | void>;
  /** Runs after the status is written. `objects` is empty if nothing was rendered; `error` is null if none. */
  onStatus?: (status: {
    owner: O;
    objects: readonly ObjectInput[];
    conditions: Condition[];
    error: Error | null;
  }) => unknown;
  settings?: (owner: O) => Awaitable<Settings>;
  /** Turn it off where another controller owns the owners' `Ready` condition. */
  writeStatus?: boolean;
  /** Two operators with the same owners need one each. `kube-inventory.dev/cleanup` by default. */
  finalizer?: string;
  /** How long the lock of a killed operator holds up the next one. 15 seconds by default. */
  lockTtlMs?: number;
}

interface TypeMeta {
  apiVersion: string;
  kind: string;
}

export interface Capabilities {
  /** Such as `v1.34.1`. */
  version: string;
  /** Sorted, and in both of Helm's spellings: `apps/v1` and `apps/v1/Deployment`. */
  apiVersions: string[];
}

/**
 * What `preflight`, `render`, `status` and `finalize` may ask. Objects are read with the owner's rights, by default from
 * the namespace of its members. Under a loop, a step follows whenever an answer changes, except one of `get`.
 */
export interface Context {
  /** The owner's name. */
  name: string;
  /** The owner's namespace. For a Namespace that is its own name, and for another cluster-scoped owner the ledgers'. */
  namespace: string;
  /** The owner's inventory as the step found it, for a renderer that tells an install from an upgrade. */
  inventory: {
    namespace: string;
    name: string;
    /** What changed objects would start. */
    nextRollout: 'install' | 'upgrade';
    /** Those of the last rollout. */
    inputs?: string;
    /** `adopt` or `adoptLegacy` is on. */
    adopts: boolean;
  };
  /** Aborts at the step's deadline, and under a loop when the owner's spec changes or it is deleted. */
  signal: AbortSignal;
  read: <T = Manifest>(object: TypeMeta & { namespace?: string; name: string }) => Promise<T | undefined>;
  /** `selector` is a label selector. The namespace `''` means all. */
  list: <T = Manifest>(objects: TypeMeta & { namespace?: string; selector?: string }) => Promise<T[]>;
  /** It throws while the kind's API is down, since "no" would prune what depends on it. */
  serves: (kind: TypeMeta) => Promise<boolean>;
  /** The cluster's version, and all that it serves. */
  capabilities: () => Promise<Capabilities>;
  /** One GET of an API path, for a tool that speaks the API itself. A watch or a subresource gets 403. */
  get: (path: string) => Promise<{ status: number; body: unknown }>;
  /** 32 secret bytes that are the same for this owner in every step and replica: for generated passwords. */
  seed: () => Promise<Buffer>;
  /** Posts an Event on the owner when the step ends. A repeat raises the count of the first. */
  event: (event: OwnerEvent) => void;
}

export interface OwnerEvent {
  type: 'Normal' | 'Warning';
  /** One word in UpperCamelCase. */
  reason: string;
  message: string;
}
