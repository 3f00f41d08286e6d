import fc from 'fast-check';
import { expect, test } from 'vitest';
import { InputError } from '../../src/index.js';
import { admin, configMap, ledgerOf, unique } from '../support/index.js';
import { annotated, inventoryVia, noMarks, openSite, settled, type Site } from './site.js';

const NAMES = ['x', 'y', 'z'];
const INVENTORIES = ['one', 'two'];

const name = fc.constantFrom(...NAMES);
const run = {
  inventory: fc.constantFrom(...INVENTORIES),
  crash: fc.option(fc.record({ nth: fc.integer({ min: 1, max: 4 }), landed: fc.boolean() }), { freq: 2 }),
};
const steps = fc.array(
  fc.oneof(
    { weight: 4, arbitrary: fc.record({ do: fc.constant('apply'), wants: fc.subarray(NAMES), ...run }) },
    { weight: 2, arbitrary: fc.record({ do: fc.constant('take-over'), wants: fc.subarray(NAMES), ...run }) },
    {
      weight: 3,
      arbitrary: fc.record({
        do: fc.constant('apply'),
        wants: fc.subarray(NAMES),
        gate: fc.constantFrom('open', 'closed'),
        ...run,
      }),
    },
    { weight: 1, arbitrary: fc.record({ do: fc.constant('delete'), wants: fc.constant([]), ...run }) },
    { weight: 3, arbitrary: fc.record({ do: fc.constantFrom('edit', 'strip', 'replace', 'remove'), name }) },
  ),
  { maxLength: 16, size: 'max' },
);

const happened = new Set<string>();

/** Knows who owns each object from what it saw happen, never from a mark or a ledger. */
class Model {
  /** By UID. A stranger's object has none. */
  owners = new Map<string, string>();

  constructor(readonly site: Site) {}

  async live() {
    const all = await admin.list('v1', 'ConfigMap', this.site.ns);
    return all.map(({ metadata }) => metadata).filter(({ name }) => NAMES.includes(name));
  }

  async meddle(step) {
    const { site } = this;
    const object = configMap(step.name, site.ns);
    const uid = await admin.uid(object);
    if (!uid) return step.do === 'replace' && admin.create(object);
    if (step.do === 'replace') return site.replace(object);
    if (step.do === 'remove') return admin.delete(object);
    if (step.do === 'edit') return admin.patch(object, { data: { key: 'edited' } });
    // Without its mark an object is its owner's only if that ledger alone has its UID.
    for (const inventory of INVENTORIES) {
      const lists = (await site.entries(inventory))?.some((entry) => entry.uid === uid) ?? false;
      if (lists !== (this.owners.get(uid) === inventory)) return;
    }
    await admin.patch(object, noMarks);
  }

  /** After a crash no request of the run arrives, so it neither commits nor unlocks. */
  async perform({ do: verb, inventory, wants, crash, gate }) {
    const { proxy, ns } = this.site;
    proxy.reset();
    const die = () => proxy.rule({ respond: { status: 403 } });
    const fault = crash?.landed ? { after: die, fault: 'lose-reply' } : { before: die, fault: 'drop' };
    const rule = proxy.rule({ match: { write: true }, nth: crash?.nth ?? Infinity, ...fault });
    const options = { allowEmpty: true, takeOver: verb === 'take-over', concurrency: 1, lockTtlMs: 600_000 };
    const target = inventoryVia(proxy, ns, inventory);
    // Behind a gate each manifest is new, so that no write is a mere repair.
    const later = () => annotated({ 'kube-inventory.dev/wave': '1' }, { data: { key: unique('new') } });
    const first = configMap(
      `gate-${inventory}`,
      '',
      annotated({ 'kube-inventory.dev/failed-when': '/data/key=closed' }, { data: { key: gate } }),
    );
    const objects = gate
      ? [first, ...wants.map((name) => configMap(name, '', later()))]
      : wants.map((name) => configMap(name));
    Object.assign(options, { wait: gate !== undefined });
    const ending = await settled(
      verb === 'delete' ? target.delete(options) : target.apply(objects, options),
    ).then(
      ({ ok }) => (ok ? 'done' : 'failed'),
      (error) => (error instanceof InputError ? 'refused' : Promise.reject(error)),
    );
    if (rule.hits === 0) return ending;
    // Stands for the ten minutes in which the lock would expire.
    const lock = (await admin.get(ledgerOf(inventory, ns)))?.data.lock;
    if (lock)
      await admin.patch(ledgerOf(inventory, ns), {
        data: { lock: JSON.stringify({ ...JSON.parse(lock), ttlMs: 1 }) },
      });
    return 'crashed';
  }

  async run(step) {
    const { inventory, wants } = step;
    const owns = ({ uid }) => this.owners.get(uid) === inventory;
    const before = await this.live();
    const listed = (await this.site.listed(inventory)) ?? [];
    const refusable = step.do === 'apply' && before.some((one) => wants.includes(one.name) && !owns(one));
    const ending = await this.perform(step);
    const closed = step.gate === 'closed';
    if (ending !== 'crashed') expect(ending).toBe(refusable ? 'refused' : closed ? 'failed' : 'done');
    happened.add(`${step.do} ${ending}`);

    const after = await this.live();
    // The ledger has no hash of a ConfigMap, so a member that was deleted by hand is taken to need a repair.
    const repaired = ({ name }) => listed.includes(name) && !before.some((old) => old.name === name);
    if (closed)
      expect(
        after.filter((one) => !repaired(one)),
        'what is behind a closed gate',
      ).toEqual(before);
    for (const old of before) {
      const now = after.find(({ uid }) => uid === old.uid);
      const taken = step.do === 'take-over' && wants.includes(old.name);
      if (!now)
        expect(owns(old) && !wants.includes(old.name), `${inventory} may delete ${old.name}`).toBe(true);
      else if (now.resourceVersion === old.resourceVersion) continue;
      else if (taken) this.owners.set(old.uid, inventory);
      else expect(owns(old), `${inventory} may edit ${old.name}`).toBe(true);
    }
    for (const { uid } of after) if (!before.some((old) => old.uid === uid)) this.owners.set(uid, inventory);
    if (ending === 'done')
      expect(
        after.filter(owns).map(({ name }) => name),
        `the members of ${inventory}`,
      ).toEqual(wants);
  }

  async expectNothingForgotten() {
    for (const { name, uid } of await this.live()) {
      const owner = this.owners.get(uid);
      if (owner) expect((await this.site.listed(owner)) ?? [], `the ledger of ${owner}`).toContain(name);
    }
  }
}

test(
  'whatever happens, two inventories delete only their own and forget nothing',
  { timeout: 900_000 },
  async () => {
    const cleanup = INVENTORIES.map((inventory) => ({ do: 'delete', inventory, wants: [] }));
    const property = fc.asyncProperty(steps, async (sequence) => {
      const model = new Model(await openSite());
      try {
        for (const step of [...sequence, ...cleanup]) {
          await ('inventory' in step ? model.run(step) : model.meddle(step));
          await model.expectNothingForgotten();
        }
      } finally {
        model.site.close();
      }
    });
    await fc.assert(property, { seed: 20_261_225, numRuns: 40 });
    const verbs = ['apply', 'take-over', 'delete'];
    expect([...happened].sort()).toEqual(
      [
        'apply refused',
        'apply failed',
        ...verbs.flatMap((verb) => [`${verb} done`, `${verb} crashed`]),
      ].sort(),
    );
  },
);
