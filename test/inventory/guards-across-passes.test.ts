import fc from 'fast-check';
import { expect, test } from 'vitest';
import { contains, containersOf, isContainer } from '../../src/inventory/member/containers.js';
import { releasedBy, withDependents } from '../../src/inventory/plan/dependents.js';
import { keyOf } from '../../src/manifest/identity.js';
import {
  configMap,
  crd,
  drops,
  entryOf,
  inside,
  kept,
  kind,
  live,
  marked,
  namespace,
  ownedBy,
  uidOf,
  viewOf,
  widget,
} from './situation.js';

const OBJECTS = [
  ...[namespace('shop'), namespace('kube-shop'), crd('widgets.example.com')],
  ...[kind('rbac.authorization.k8s.io', 'ClusterRole'), widget('a'), widget('b', 'other')],
  ...[configMap('c'), configMap('d'), configMap('e', 'other')],
  { ...kind('', 'ResourceQuota'), namespace: 'shop' },
];
const OTHER = { namespace: 'home', name: 'other' };

/** The garbage collector follows a reference only within a namespace, or to a cluster-scoped owner. */
const mayOwn = (object) =>
  OBJECTS.filter((owner) => owner !== object && [object.namespace, ''].includes(owner.namespace));

const world = fc.tuple(
  ...OBJECTS.map((ref) =>
    fc.record({
      ref: fc.constant(ref),
      role: fc.constantFrom('absent', 'foreign', 'moved', 'kept', 'dropped', 'dropped', 'dropped'),
      owners: fc.oneof(fc.constant([]), fc.subarray(mayOwn(ref), { maxLength: 1 })),
      /** The pass in which its stage is reached. */
      pass: fc.nat(2),
    }),
  ),
);

function metadataOf({ ref, role, owners }) {
  const marks = { foreign: {}, moved: marked(ref, OTHER), kept: kept.annotations, dropped: marked(ref) };
  return { ...ownedBy(...owners), annotations: marks[role] };
}

/** A pass reads only what the ledger leads it to. */
function observe(objects, entries) {
  const named = [...entries.values()].flatMap((entry) => [entry, ...(entry.dependents ?? [])]);
  const keys = new Set([...named, ...named.flatMap(containersOf)].map(keyOf));
  const seen = (some) => some.map((object) => [object.ref, metadataOf(object)]);
  const view = viewOf(seen(objects.filter(({ ref }) => keys.has(keyOf(ref)))));
  for (const object of objects) {
    const { ref, role } = object;
    view.ownersByUid.set(uidOf(ref), live(ref, metadataOf(object)).owners);
    if (role === 'moved') view.otherInventories.set(keyOf(ref), 'home/other');
    if (isContainer(ref) && entries.has(keyOf(ref)))
      inside(view, ref, seen(objects.filter((other) => contains(ref, other.ref))));
  }
  return view;
}

const deletedBy = (steps) => steps.filter(({ task }) => task?.do === 'delete').map(({ ref }) => keyOf(ref));

/** With the contents of containers, and the dependents of owners. */
function cascade(objects, keys) {
  const gone = new Set(keys);
  for (let size = 0; size < gone.size;) {
    size = gone.size;
    for (const { ref, owners } of objects)
      if ([...owners, ...containersOf(ref)].some((taker) => gone.has(keyOf(taker)))) gone.add(keyOf(ref));
  }
  return gone;
}

test('no later pass takes a kept member, or without the override one that the first spared', () => {
  const options = fc.record({ mode: fc.constantFrom('prune', 'delete'), deleteContents: fc.boolean() });
  fc.assert(
    fc.property(world, options, (all, options) => {
      const objects = all.filter(({ role }) => role !== 'absent');
      const members = objects.filter(({ role }) => role !== 'foreign');
      let entries = new Map(members.map(({ ref }) => [keyOf(ref), entryOf(ref)]));
      let allowed;
      for (let pass = 0; pass <= 3; pass++) {
        const view = observe(objects, entries);
        const steps = drops(view, [...entries.values()], options);
        allowed ??= deletedBy(steps);
        if (!options.deleteContents) expect(allowed).toEqual(expect.arrayContaining(deletedBy(steps)));
        const gone = cascade(objects, deletedBy(steps));
        expect(members.filter(({ ref, role }) => role === 'kept' && gone.has(keyOf(ref)))).toEqual([]);
        const spared = steps.filter(({ change }) => change.reason === 'in-use');
        expect(spared.map(({ ref }) => keyOf(ref)).filter((key) => gone.has(key))).toEqual([]);

        // What is to be deleted stays, as behind a closed gate. A container's stage follows those of its contents.
        const isReached = ({ ref }) =>
          members.every(
            (one) => one.pass <= pass || !(keyOf(one.ref) === keyOf(ref) || contains(ref, one.ref)),
          );
        const leaving = releasedBy(steps.filter((step) => !step.task || isReached(step)));
        for (const ref of leaving) entries.delete(keyOf(ref));
        entries = withDependents(view, entries, releasedBy(steps));
      }
    }),
    { seed: 11, numRuns: 3000 },
  );
});
