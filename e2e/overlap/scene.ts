// Runs of one inventory that a test can stop where they wait, and wake in the order that it chooses.
import { afterAll, beforeAll, test as base, expect } from 'vitest';
import { connect, type Inventory, type Result, type RunOptions } from '../../src/index.js';
import { argoKind } from '../rollout/app.js';
import { FINALIZER, gate, isLedgerRequest, settled } from '../safety/site.js';
import {
  admin,
  eventually,
  ledgerOf,
  object,
  plane,
  serviceAccount,
  startProxy,
  type Json,
  type SeenRequest,
} from '../support/index.js';

export const workflows = argoKind('Workflow');
beforeAll(workflows.install);

const KINDS = [
  ['v1', 'ConfigMap'],
  ['v1', 'Secret'],
  ['v1', 'ServiceAccount'],
  ['v1', 'Pod'],
  ['argoproj.io/v1alpha1', 'Workflow'],
  ['rbac.authorization.k8s.io/v1', 'RoleBinding'],
];
const OF_THE_CLUSTER = ['default', 'kube-root-ca.crt'];
const SOON = { timeoutMs: 90_000, everyMs: 10 };

/** Makes a member wait until `Scene.lift` labels it. */
export const UNTIL_LIFTED = { 'ready-when': '/metadata/labels/lifted=yes' };

/** A connection is used again by later runs, which saves its handshakes and its discovery. */
const idle: Connection[] = [];
afterAll(() => idle.forEach(({ proxy }) => proxy.close()));

type Connection = Awaited<ReturnType<typeof newConnection>>;
async function newConnection() {
  const proxy = await startProxy(plane);
  return { proxy, cluster: connect(proxy.kubeConfig) };
}

const nameIn = ({ method, path, body }: SeenRequest): string =>
  method === 'POST' ? JSON.parse(body).metadata?.name : path.split('/').at(-1);
const unlessAbsent = (error: Json) => expect(error.status).toBe(404);

export type Verb = (inventory: Inventory, options: RunOptions) => Promise<Result>;

/** A write that the server carried out. */
export interface Write {
  run: Run;
  method: string;
  name: string;
  created: boolean;
  of: 'ledger' | 'hook' | 'member';
  /** The label `version` that it sent. */
  version?: string;
}

/** One call of the library, behind a proxy of its own. */
export class Run {
  readonly ended: Promise<Result>;
  result?: Result;
  /** The names that its first plan said it would delete, and the RoleBindings that it would update, which takes a recreate. */
  announced?: string[];
  /** The held object that it last said it waits for. */
  waitsFor?: string;
  killed = false;
  #over = false;
  #locked = false;
  #asleep?: ReturnType<typeof gate>;
  #writesAtPause = 0;
  #stop = new AbortController();

  constructor(
    readonly scene: Scene,
    readonly connection: Connection,
    verb: Verb,
    name: string,
  ) {
    const { proxy, cluster } = connection;
    proxy.rule({ match: { write: true }, after: (request) => this.#note(request) });
    // Every pass begins at the ledger. One that has the lock is let finish.
    proxy.rule({ match: isLedgerRequest, before: () => this.#locked || this.#asleep?.wait() });
    const onEvent = (event: Json) => {
      if (event.type === 'plan')
        this.announced ??= event.changes
          .filter(
            ({ action, kind }: Json) =>
              action === 'deleted' || (action === 'updated' && kind === 'RoleBinding'),
          )
          .map(({ name }: Json) => name);
      if (event.type === 'waiting' && scene.holds(event.object?.name)) this.waitsFor = event.object.name;
    };
    const options = { onEvent, signal: this.#stop.signal, lockTtlMs: 600_000 };
    this.ended = settled(verb(cluster.inventory({ namespace: scene.ns, name }), options));
    this.ended
      .then((result) => (this.result = result))
      .catch(() => {})
      .finally(() => (this.#over = true));
  }

  async #note(request: SeenRequest) {
    const { method, path, status, body } = request;
    if (status! >= 300 || !path.includes(`/namespaces/${this.scene.ns}/`)) return;
    const [name, sent] = [nameIn(request), JSON.parse(body)];
    if (isLedgerRequest(request)) this.#locked = sent.data?.lock !== undefined;
    const of = name.startsWith('inventory.')
      ? 'ledger'
      : /\/(pods|workflows)\b/.test(path)
        ? 'hook'
        : 'member';
    const version = sent.metadata?.labels?.version;
    await this.scene.note({ run: this, method, name, created: status === 201, of, version });
  }

  get writes() {
    return this.scene.writes.filter(({ run }) => run === this);
  }

  get writesSincePause() {
    return this.writes.slice(this.#writesAtPause).map(({ method, name }) => `${method} ${name}`);
  }

  get isOver() {
    return this.#over || this.killed;
  }

  get superseded() {
    return this.result?.changes.some(({ reason }) => reason === 'superseded') ?? false;
  }

  /** `ok`, `superseded`, or all that went wrong. */
  get ending() {
    const { ok, error, changes } = this.result!;
    if (ok || this.superseded) return ok ? 'ok' : 'superseded';
    return JSON.stringify([error, changes.filter(({ action }) => action === 'failed')]);
  }

  /** Lets it go until it waits for something that is held, or ends. It then starts no pass until it is resumed. */
  async pause() {
    await eventually(() => this.isOver || this.waitsFor !== undefined, SOON);
    if (this.killed) return this;
    this.#asleep = gate();
    await eventually(() => expect(this.#locked && !this.#over, 'waits with the lock').toBe(false), SOON);
    if (this.#over) await this.ended;
    else this.#writesAtPause = this.writes.length;
    return this;
  }

  resume() {
    this.#asleep?.open();
    this.#asleep = this.waitsFor = undefined;
    return this;
  }

  /** Ends what it waits for, and lets it go to its end. */
  async finish() {
    if (this.waitsFor) await this.scene.lift(this.waitsFor);
    this.resume();
    await eventually(() => this.#over, SOON);
    await this.ended;
    return this;
  }

  /** From its `nth` write on, counted from now, none of its requests arrives: it neither commits nor unlocks. */
  killAt(nth: number, landed: boolean) {
    const { proxy } = this.connection;
    const die = () => {
      this.killed = true;
      proxy.rule({ fault: 'drop' });
      this.#stop.abort();
    };
    const fault = landed ? { after: die } : { before: die, fault: 'drop' as const };
    return proxy.rule({ match: { write: true }, nth, ...fault });
  }

  async close() {
    this.#stop.abort();
    await this.resume().ended.catch(() => {});
    this.connection.proxy.reset();
    idle.push(this.connection);
  }
}

/** A namespace in which each hook succeeds at once, unless it is held. It is a Pod, unless it is named `workflow`. */
export class Scene {
  readonly runs: Run[] = [];
  readonly writes: Write[] = [];
  /** By name: what ends the wait. */
  #held = new Map<string, () => Promise<unknown>>();

  constructor(readonly ns: string) {}

  static async open() {
    const ns = await admin.namespace();
    await eventually(async () => (await admin.get(serviceAccount('default', ns))) !== undefined, SOON);
    return new Scene(ns);
  }

  async start(verb: Verb, name = 'web') {
    const run = new Run(this, idle.pop() ?? (await newConnection()), verb, name);
    this.runs.push(run);
    return run;
  }

  /** Starts a run, and gives it once it waits for something that is held, or has ended. */
  async startAndPause(verb: Verb, name?: string) {
    return (await this.start(verb, name)).pause();
  }

  /** A whole run, which must succeed. */
  async complete(verb: Verb, name?: string) {
    const run = await (await this.start(verb, name)).finish();
    expect(run.ending).toBe('ok');
    return run;
  }

  async note(write: Write) {
    this.writes.push(write);
    if (write.of === 'hook' && write.created && !this.#held.has(write.name)) await this.endHook(write.name);
  }

  endHook(name: string, phase = 'Succeeded') {
    const hook = name === 'workflow' ? workflows.instance(name, this.ns) : object('v1', 'Pod', name, this.ns);
    return admin.patch(hook, { status: { phase } }, 'status').catch(unlessAbsent);
  }

  holds = (name: string) => this.#held.has(name);

  holdHook(name: string) {
    this.#held.set(name, () => this.endHook(name));
  }

  /** For a ServiceAccount that is annotated with `UNTIL_LIFTED`. */
  holdUnready(name: string) {
    const labelled = { metadata: { labels: { lifted: 'yes' } } };
    this.#held.set(name, () => admin.patch(serviceAccount(name, this.ns), labelled).catch(unlessAbsent));
  }

  async holdByFinalizer(member: Json) {
    const ref = { ...member, metadata: { name: member.metadata.name, namespace: this.ns } };
    await admin.patch(ref, { metadata: { finalizers: [FINALIZER] } });
    const free = () => admin.patch(ref, { metadata: { finalizers: null } }).catch(unlessAbsent);
    this.#held.set(ref.metadata.name, free);
  }

  /** Ends those holds, or all. */
  async lift(...names: string[]) {
    for (const name of names.length > 0 ? names : [...this.#held.keys()]) {
      const end = this.#held.get(name);
      this.#held.delete(name);
      await end?.();
    }
  }

  /** Each start of a hook, as `NAME VERSION`. */
  hooksRun(from = 0) {
    return this.writes
      .slice(from)
      .filter(({ of, created }) => of === 'hook' && created)
      .map(({ name, version }) => `${name} ${version}`);
  }

  /** What the namespace holds, read without the product: its objects by name, and its ledgers' entries. */
  async look() {
    const all = (await Promise.all(KINDS.map(([version, kind]) => admin.list(version, kind, this.ns))))
      .flat()
      .filter(({ metadata }) => !OF_THE_CLUSTER.includes(metadata.name));
    const isStorage = ({ metadata }: Json) => metadata.name.startsWith('inventory.');
    const byName = (objects: Json[], value: (object: Json) => Json): Record<string, Json> =>
      Object.fromEntries(objects.map((one) => [one.metadata.name.replace('inventory.', ''), value(one)]));
    const namesIn = ({ data }: Json) =>
      data.entries
        .split('\n')
        .filter(Boolean)
        .map((line: string) => JSON.parse(line).name);
    const storage = (kind: string) => all.filter((one) => isStorage(one) && one.kind === kind);
    const objects = all.filter((one) => !isStorage(one));
    const ledgers = byName(storage('ConfigMap'), namesIn);
    const listed = Object.values(ledgers).flat();
    return {
      objects: byName(objects, (one) => one),
      ledgers,
      /** By name, for all but hooks: a ConfigMap's value, or else the label `version`. */
      versions: byName(
        objects.filter(({ kind }) => kind !== 'Pod' && kind !== 'Workflow'),
        ({ data, metadata }) =>
          metadata.deletionTimestamp ? 'terminating' : (data?.key ?? metadata.labels?.version),
      ),
      untracked: [
        ...objects.filter(({ metadata }) => !listed.includes(metadata.name)),
        ...storage('Secret').filter(({ metadata }) => !(metadata.name.replace('inventory.', '') in ledgers)),
      ]
        .map(({ metadata }) => metadata.name)
        .sort(),
    };
  }

  /** Stands for the ten minutes in which a killed run's lock would expire. */
  async expireLock() {
    const ledger = ledgerOf('web', this.ns);
    const lock = (await admin.get(ledger))?.data.lock;
    if (lock)
      await admin.patch(ledger, { data: { lock: JSON.stringify({ ...JSON.parse(lock), ttlMs: 1 }) } });
  }

  /** The members that a run deleted although its first plan did not say so. */
  unannounced() {
    return this.writes
      .filter(({ of, method }) => of === 'member' && method === 'DELETE')
      .filter(({ run, name }) => !run.announced?.includes(name))
      .map(({ name }) => name);
  }

  async close() {
    await Promise.all(this.runs.map((run) => run.close()));
  }
}

export const test = base.extend<{ scene: Scene }>({
  // eslint-disable-next-line no-empty-pattern -- vitest reads a fixture's needs from this pattern
  scene: async ({}, use) => {
    const scene = await Scene.open();
    await use(scene);
    await scene.close();
  },
}).concurrent;
