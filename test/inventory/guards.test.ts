import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { releasedBy, withDependents } from '../../src/inventory/plan/dependents.js';
import { keyOf } from '../../src/manifest/identity.js';
import {
  configMap,
  crd,
  drops,
  entryOf,
  inside,
  kept,
  marked,
  namespace,
  ownedBy,
  uidOf,
  verdicts,
  viewOf,
  widget,
} from './situation.js';

const [a, b, c] = ['a', 'b', 'c'].map((name) => configMap(name));
const shop = namespace('shop');

describe('only what is ours is deleted', () => {
  test.each([
    ['its UID matches', {}, 'deleted'],
    ['it is a restored copy with our mark', { uid: 'other', annotations: marked(a) }, 'deleted'],
    ['it has another UID', { uid: 'other' }, 'released replaced'],
    [
      "its mark was copied from another object's",
      { uid: 'other', annotations: marked(b) },
      'released replaced',
    ],
    ['it is absent', 'absent', 'deleted already-gone'],
    ['it cannot be read', new Error('down'), 'failed unavailable'],
  ])('%s', (_, metadata, verdict) => {
    expect(verdicts(drops(viewOf([[a, metadata]]), [a]))).toEqual([verdict]);
  });

  test("a pending entry has no UID, so a stranger's object cannot match it", () => {
    const pending = { ...a, uid: undefined, phase: 'pending' };
    expect(verdicts(drops(viewOf([[a, {}]]), [pending]))).toEqual(['released replaced']);
  });

  test('another inventory outweighs a matching UID', () => {
    const view = viewOf([[a, {}]]);
    view.otherInventories.set(keyOf(a), 'home/other');
    expect(verdicts(drops(view, [a]))).toEqual(['released moved']);
  });

  test('an object that is wanted under another group is not pruned', () => {
    const [step] = drops(viewOf([[a, {}]]), [a], { wantedUids: new Set([uidOf(a)]) });
    expect(step).toMatchObject({ change: { action: 'released' }, entry: undefined });
  });

  test('an object that was never read keeps its entry', () => {
    expect(drops(viewOf([]), [a])).toMatchObject([
      { change: { action: 'failed' }, entry: { uid: uidOf(a) } },
    ]);
  });
});

test.each([
  [{ annotations: { 'helm.sh/resource-policy': ' Keep' } }, 'released keep', 'released keep'],
  [{ labels: { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' } }, 'released keep', 'released keep'],
  [
    { annotations: { 'argocd.argoproj.io/sync-options': 'Replace=true, Prune=false' } },
    'released keep',
    'deleted',
  ],
  [{ annotations: { 'argocd.argoproj.io/sync-options': 'Delete=false' } }, 'deleted', 'released keep'],
  [{ annotations: { 'kube-inventory.dev/keep': 'false' } }, 'deleted', 'deleted'],
])('the marker %j means %s on prune and %s on delete', (metadata, onPrune, onDelete) => {
  const view = viewOf([[a, metadata]]);
  expect(verdicts([...drops(view, [a]), ...drops(view, [a], { mode: 'delete' })])).toEqual([
    onPrune,
    onDelete,
  ]);
});

describe('an owner', () => {
  test('is held for a wanted dependent, also through an object that is no member', () => {
    const view = viewOf([
      [a, {}],
      [b, ownedBy(a)],
      [c, ownedBy(b)],
    ]);
    expect(verdicts(drops(view, [a], { wanted: [c] }))).toEqual(['held in-use']);
  });

  test('goes together with a dropped dependent', () => {
    expect(
      verdicts(
        drops(
          viewOf([
            [a, {}],
            [b, ownedBy(a)],
          ]),
          [a, b],
        ),
      ),
    ).toEqual(['deleted', 'deleted']);
  });

  test('is still held after its kept dependent has left the ledger, until that loses its marker', () => {
    const view = viewOf([
      [a, {}],
      [b, { ...ownedBy(a), ...kept }],
    ]);
    const steps = drops(view, [a, b]);
    expect(verdicts(steps)).toEqual(['held in-use', 'released keep']);
    const [entry] = withDependents(view, new Map([['a', steps[0].entry]]), releasedBy(steps)).values();
    expect(verdicts(drops(view, [entry]))).toEqual(['held in-use']);
    expect(
      verdicts(
        drops(
          viewOf([
            [a, {}],
            [b, ownedBy(a)],
          ]),
          [entry],
        ),
      ),
    ).toEqual(['deleted']);
  });
});

describe('a Namespace', () => {
  const holding = (occupants, blindSpots) =>
    inside(
      viewOf([
        [shop, {}],
        [a, {}],
      ]),
      shop,
      [[a, {}], ...occupants],
      blindSpots,
    );
  const fate = (view, more) => verdicts(drops(view, [shop, a], more))[0];

  test.each([
    ['only our dropped members', [], 'deleted'],
    ['what the control plane put there', [[b, {}, true]], 'deleted'],
    [
      'dependents of ours, however deep',
      [
        [b, ownedBy(a)],
        [c, ownedBy(b)],
      ],
      'deleted',
    ],
    ['a foreign object', [[b, {}]], 'held in-use'],
    ['an object with one owner of ours and one foreign', [[b, ownedBy(a, widget('w'))]], 'held in-use'],
    [
      'foreign objects that own each other',
      [
        [b, ownedBy(c)],
        [c, ownedBy(b)],
      ],
      'held in-use',
    ],
    [
      "another inventory's Lease",
      [[b, { annotations: marked(b, { namespace: 'x', name: 'y' }) }, true]],
      'held in-use',
    ],
  ])('with %s', (_, occupants, verdict) => {
    expect(fate(holding(occupants))).toBe(verdict);
  });

  test('is held if it cannot be seen into, or was not looked into', () => {
    expect(fate(holding([], ['secrets cannot be listed']))).toBe('held in-use');
    expect(
      fate(
        viewOf([
          [shop, {}],
          [a, {}],
        ]),
      ),
    ).toBe('held in-use');
  });

  test('is released by delete, which must finish', () => {
    expect(fate(holding([[b, {}]]), { mode: 'delete' })).toBe('released in-use');
  });

  test('the override takes foreign objects, and never kept or wanted ones', () => {
    const deleteContents = true;
    expect(fate(holding([[b, {}]]), { deleteContents })).toBe('deleted');
    expect(fate(holding([[b, kept]]), { deleteContents })).toBe('held in-use');
    expect(fate(holding([]), { deleteContents, wanted: [c] })).toBe('held in-use');
  });

  test('does not take a member whose own DELETE was refused', () => {
    expect(fate(holding([]), { stuck: new Map([[keyOf(a), a]]), deleteContents: true })).toBe(
      'failed blocked',
    );
  });

  test.each(['default', 'kube-system'])('%s is never deleted', (name) => {
    const view = inside(viewOf([[namespace(name), {}]]), namespace(name), []);
    expect(verdicts(drops(view, [namespace(name)], { mode: 'delete' }))).toEqual(['released protected']);
  });

  test('that holds the ledger goes only with delete', () => {
    const home = namespace('home');
    const view = inside(viewOf([[home, {}]]), home, [[configMap('inventory.web', 'home'), {}]]);
    expect(verdicts([...drops(view, [home]), ...drops(view, [home], { mode: 'delete' })])).toEqual([
      'held in-use',
      'deleted',
    ]);
  });
});

test('a CRD is held for an instance made by hand, and names it', () => {
  const widgets = crd('widgets.example.com');
  const [{ change }] = drops(inside(viewOf([[widgets, {}]]), widgets, [[widget('mine'), {}]]), [widgets]);
  expect(change).toMatchObject({ action: 'held', message: expect.stringContaining('Widget shop/mine') });
});

test('no plan deletes anything whose cascade reaches a wanted or kept object', () => {
  const objects = Array.from({ length: 6 }, (_, index) =>
    configMap(`m${index}`, index % 2 ? 'shop' : 'other'),
  );
  const member = fc.record({
    role: fc.constantFrom('wanted', 'kept', 'dropped', 'dropped'),
    owners: fc.subarray([...objects, shop], { maxLength: 2 }),
  });
  fc.assert(
    fc.property(fc.array(member, { minLength: 6, maxLength: 6 }), (members) => {
      const seen = objects.map((object, i) => [
        object,
        { ...ownedBy(...members[i].owners), ...(members[i].role === 'kept' && kept) },
      ]);
      const view = inside(
        viewOf([[shop, {}], ...seen]),
        shop,
        seen.filter(([object]) => object.namespace === 'shop'),
      );
      const dropped = [shop, ...objects.filter((_, i) => members[i].role !== 'wanted')].map((object) =>
        entryOf(object),
      );
      const steps = drops(view, dropped, {
        wanted: objects.filter((_, i) => members[i].role === 'wanted'),
        deleteContents: true,
      });

      const gone = new Set(steps.filter(({ task }) => task?.do === 'delete').map(({ ref }) => uidOf(ref)));
      for (let round = 0; round < objects.length; round++) {
        objects.forEach((object, i) => {
          const takers = [...members[i].owners, ...(object.namespace === 'shop' ? [shop] : [])];
          if (takers.some((taker) => gone.has(uidOf(taker)))) gone.add(uidOf(object));
        });
      }
      expect(objects.filter((object, i) => members[i].role !== 'dropped' && gone.has(uidOf(object)))).toEqual(
        [],
      );
    }),
    { seed: 7, numRuns: 500 },
  );
});
