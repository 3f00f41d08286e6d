// Up to three runs of one inventory are under way at a time. They wake in any order, and may be killed at any write.
import fc from 'fast-check';
import { afterAll, expect } from 'vitest';
import { admin } from '../support/index.js';
import { adopt, apply, everyHook, member, remove, values } from './manifests.js';
import { test, type Run, type Scene } from './scene.js';

const HOOKS = everyHook('').map(({ metadata }) => metadata.name);

const kill = fc.option(fc.record({ nth: fc.integer({ min: 1, max: 5 }), landed: fc.boolean() }), {
  freq: 2,
  nil: undefined,
});
const step = fc.record({
  does: fc.constantFrom('apply', 'apply', 'delete', 'adopt', 'wake', 'wake', 'wake'),
  version: fc.constantFrom('1', '2', '3'),
  which: fc.nat(2),
  kill: fc.oneof(fc.constant(undefined), kill),
});
const sequences = fc.sample(fc.array(step, { minLength: 9, maxLength: 9 }), { seed: 17, numRuns: 16 });

const app = (version: string) => [
  values(version),
  member('early', version),
  member(`only-${version}`, version),
  member('late', version, { wave: 1 }),
  ...everyHook(version),
];
const versionsOf = (version: string) =>
  Object.fromEntries(['values', 'early', `only-${version}`, 'late'].map((name) => [name, version]));
const verbFor = (version?: string) => (version ? apply(app(version)) : remove);

const happened = new Set<string>();
afterAll(() => {
  for (const outcome of ['three at once', 'killed', 'apply superseded', 'delete superseded', 'adopted'])
    expect(happened).toContain(outcome);
});

/** Knows what was asked for, and in which order. It reads no ledger. */
class Model {
  /** Each apply and delete, oldest first. A delete has no version. */
  readonly intents: { run: Run; version?: string }[] = [];
  /** What was adopted after the newest intent, which can therefore not have planned to delete it. */
  adopted: string[] = [];

  constructor(readonly scene: Scene) {}

  get waiting() {
    return this.intents.map(({ run }) => run).filter(({ isOver }) => !isOver);
  }

  async perform({ does, version, which, kill }, at: number) {
    const { scene, waiting } = this;
    if (does === 'adopt') return this.adopt(`precious-${at}`);
    if (waiting.length === 3) happened.add('three at once');
    if (waiting.length === 3 || (does === 'wake' && waiting.length > 0))
      return this.wake(waiting[which % waiting.length], kill);
    const intent = { version: does === 'delete' ? undefined : version };
    const run = await scene.start(verbFor(intent.version));
    this.intents.push({ ...intent, run });
    this.adopted = [];
    await this.untilItStops(run, kill);
  }

  async adopt(name: string) {
    const { metadata, ...precious } = member(name, '0');
    await admin.create({ ...precious, metadata: { ...metadata, namespace: this.scene.ns } });
    await this.scene.complete(adopt(name));
    this.adopted.push(name);
    if (this.waiting.length > 0) happened.add('adopted');
  }

  async wake(run: Run, kill?: object) {
    const hook = run.waitsFor!;
    await this.scene.lift(hook);
    this.scene.holdHook(hook);
    await this.untilItStops(run.resume(), kill);
  }

  async untilItStops(run: Run, kill) {
    if (kill) run.killAt(kill.nth, kill.landed);
    await run.pause();
    if (run.killed) await this.scene.expireLock().then(() => happened.add('killed'));
  }

  /** A member of a version is written only after a pre hook of that version has started, and deleted only after one. */
  expectNoHookSkipped() {
    const { writes } = this.scene;
    for (const [at, { run, of, method, name, version }] of writes.entries()) {
      const intent = this.intents.find((one) => one.run === run);
      if (of !== 'member' || !intent || name === 'values') continue;
      const started = writes.slice(0, at).filter((write) => write.of === 'hook' && write.created);
      const needed = intent.version ? `^pre-(install|upgrade) ${version ?? intent.version}` : '^pre-delete';
      expect(
        started.map((hook) => `${hook.name} ${hook.version}`),
        `before ${method} ${name}`,
      ).toContainEqual(expect.stringMatching(needed));
    }
  }
}

test.for(sequences.map((steps, at) => [at, steps] as const))(
  'in sequence %i the newest intent holds, nothing goes unannounced, nothing leaks, and no hook is skipped',
  async ([, steps], { scene }) => {
    const model = new Model(scene);
    await scene.complete(verbFor('1'));
    for (const hook of HOOKS) scene.holdHook(hook);
    for (const [at, step] of steps.entries()) await model.perform(step, at);
    // The oldest wakes last, when it could do the most harm.
    while (model.waiting.length > 0) await model.wake(model.waiting.at(-1)!);
    await scene.lift();

    for (const { run, version } of model.intents.filter(({ run }) => !run.killed)) {
      expect(['ok', 'superseded']).toContain(run.ending);
      happened.add(`${version ? 'apply' : 'delete'} ${run.ending}`);
    }
    const { run, version } = model.intents.at(-1)!;
    const left = await scene.look();
    expect(left.versions).toMatchObject(Object.fromEntries(model.adopted.map((name) => [name, '0'])));
    // A delete leaves what was adopted meanwhile, and says so.
    if (!run.killed && (version || model.adopted.length === 0)) {
      expect(run.ending).toBe('ok');
      for (const name of model.adopted) delete left.versions[name];
      expect(left.versions).toEqual(version ? versionsOf(version) : {});
    }
    expect(scene.unannounced(), 'deleted, and in no plan').toEqual([]);
    model.expectNoHookSkipped();

    await scene.complete(remove);
    const { objects, ledgers, untracked } = await scene.look();
    expect([objects, ledgers, untracked]).toEqual([{}, {}, []]);
  },
);
