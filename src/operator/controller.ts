import type { Cluster } from '../cluster/cluster.js';
import { connectionOf } from '../cluster/connection.js';
import type { ObjectId } from '../inventory/result.js';
import { hasCode } from '../kube/errors.js';
import { poll } from '../kube/retry.js';
import type { Api } from '../kube/read-many.js';
import { allowManyListeners } from '../kube/signals.js';
import { served } from '../kube/watch.js';
import type { InventoryId } from '../ledger/format.js';
import { messageOf } from '../manifest/errors.js';
import { splitApiVersion } from '../manifest/identity.js';
import type { Owner } from './hooks.js';
import { lead } from './lead.js';
import { Lease, type LeaseOptions } from './lease.js';
import type { Outcome, Step } from './outcome.js';
import { within } from './signals.js';

export type ControllerEvent =
  /** Another process holds the Lease. */
  | { type: 'standby' }
  /** The owners are listed, and their steps begin. */
  | { type: 'leading' }
  | { type: 'step'; owner: ObjectId; outcome: Partial<Outcome>; durationMs: number }
  /** An owner was deleted, or has left the selector. */
  | { type: 'gone'; owner: ObjectId }
  /** Every ledger whose owner went without its finalizer. It comes each minute. */
  | { type: 'orphans'; orphans: { inventory: InventoryId; message: string }[] }
  /** A watch, the Lease or the search for orphans failed, and is tried again. */
  | { type: 'warning'; message: string };

export interface ControllerOptions {
  apiVersion: string;
  kind: string;
  /** A function that wraps the one from `createReconciler` must pass `step` on and return its outcome. */
  reconcile: (owner: Owner, step: Step) => Promise<Partial<Outcome> | undefined>;
  /** Stops the controller, which then resolves. */
  signal?: AbortSignal;
  /** Watch owners and members in this namespace only. */
  namespace?: string;
  /** A label selector for the owners. */
  selector?: string;
  /** Steps at a time. 8 by default. */
  concurrency?: number;
  /** The deadline of each step. Five minutes by default. */
  timeoutMs?: number;
  /** Work only while holding this Lease. */
  lease?: LeaseOptions;
  /** For logs, metrics and readiness. What it throws is ignored. */
  onEvent?: (event: ControllerEvent) => unknown;
}

export type Emit = (event: ControllerEvent) => void;

/** A CRD that was applied a moment ago is not served yet. */
const KIND_WAIT_MS = 5000;

/** Runs a step for each owner whenever one is due. It rejects only if it cannot start. */
export async function runController(cluster: Cluster, options: ControllerOptions): Promise<void> {
  const emit: Emit = (event) =>
    void new Promise((resolve) => resolve(options.onEvent?.(event))).catch(() => undefined);
  const run = async (signal: AbortSignal): Promise<void> => {
    const api = { ...connectionOf(cluster), client: connectionOf(cluster).client.with({ signal }) };
    await checkOwners(api, options);
    await (options.lease
      ? campaign(api, new Lease(api.client, options.lease), options, emit)
      : lead(api, options, emit));
  };
  await within(Infinity, options.signal, run).catch((error: unknown) => {
    if (!options.signal?.aborted) throw error;
  });
}

/** A wrong kind, selector or right would otherwise be retried for ever, in silence. */
async function checkOwners(
  api: Api,
  { apiVersion, kind, namespace = '', selector }: ControllerOptions,
): Promise<void> {
  const { group, version } = splitApiVersion(apiVersion);
  const giveUpAt = performance.now() + KIND_WAIT_MS;
  await poll(api.client.scope.signal, async () => {
    const catalog = await api.discovery.refresh(api.client);
    return catalog.find(group, kind, version) !== undefined || performance.now() > giveUpAt;
  });
  const endpoint = await served(api, { group, kind, version });
  const query = { endpoint, namespace: endpoint.namespaced ? namespace : '', labelSelector: selector };
  await api.client.reader.pages({ ...query, depth: 'metadata', limit: 1 }).next();
}

async function campaign(api: Api, lease: Lease, options: ControllerOptions, emit: Emit): Promise<void> {
  const { signal } = api.client.scope;
  const warn = (error: unknown): void =>
    emit({ type: 'warning', message: `cannot hold the Lease: ${messageOf(error)}` });
  let starting = true;
  try {
    while (true) {
      const won = await lease.claim(signal).catch((error: unknown) => {
        if (signal.aborted || (starting && hasCode(error, 403, 404, 422))) throw error;
        if (!hasCode(error, 409)) warn(error);
        return false;
      });
      if (won) {
        const term = new AbortController();
        const leading = lead(
          { ...api, client: api.client.with({ signal: allowManyListeners(term.signal) }) },
          options,
          emit,
        );
        await lease.keep(signal, warn);
        term.abort();
        await leading;
      }
      if ((won || starting) && !signal.aborted) emit({ type: 'standby' });
      starting = false;
      await lease.pause(signal);
    }
  } finally {
    if (signal.aborted) await lease.release().catch(warn);
  }
}
