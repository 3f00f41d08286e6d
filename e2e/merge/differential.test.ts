// Many objects go through each apply, so that a run costs few processes. MERGE_SEED tries other manifests.
import { isDeepStrictEqual } from 'node:util';
import { describe, expect } from 'vitest';
import { fieldChanges } from '../../src/inventory/merge/field-changes.js';
import { settled, test, type Site } from '../safety/site.js';
import { admin, kubectl, manifestFile, succeed, type Json } from '../support/index.js';
import { kinds, pairsOf } from './manifests.js';

const SEED = Number(process.env.MERGE_SEED ?? 1);
const COUNTS = { Deployment: 24, StatefulSet: 16, DaemonSet: 12, Service: 40 };

const inNamespace = (manifest: Json, namespace: string, name = manifest.metadata.name) => ({
  ...manifest,
  metadata: { ...manifest.metadata, namespace, name },
});

async function liveByName({ apiVersion, kind }: Json, namespace: string): Promise<Record<string, Json>> {
  const all = await admin.list(apiVersion, kind, namespace);
  return Object.fromEntries(all.map((one) => [one.metadata.name, one]));
}

/** What the server allocates differs from object to object, so only its presence is compared. */
const specOf = ({ spec }: Json) =>
  JSON.parse(
    JSON.stringify(spec, (key, value) =>
      /^(clusterIPs?|nodePort|healthCheckNodePort)$|controller-uid$/.test(key) && String(value) !== 'None'
        ? 'allocated'
        : value,
    ),
  );

async function expectConverged(site: Site, manifests: Json[]) {
  site.proxy.reset();
  await site.web.apply(manifests, { prune: false });
  expect(site.proxy.writes().filter(({ method }) => method !== 'PUT')).toEqual([]);
  site.proxy.reset();
  await site.web.apply(manifests, { prune: false });
  expect(site.proxy.writes()).toEqual([]);
}

/** Each write to a spec raises the generation, so one step means at most one rollout. */
const specWrites = (before: Json, after: Json) =>
  (after.metadata.generation ?? 0) - (before.metadata.generation ?? 0);

/** A dry run allocates other addresses and ports than the write, and controllers write to metadata meanwhile. */
const changesToSpec = (fields: Json[] = []) =>
  JSON.parse(
    JSON.stringify(
      fields
        .filter(({ path }) => path.startsWith('/spec'))
        .map((field) => (/clusterIP|nodePort/i.test(field.path) ? field.path : field)),
      (key, value) => (key === 'nodePort' ? 'allocated' : value),
    ),
  );

/** What `diff` said of each object, beside what `apply` then did: the same failure, or the same fields and values. */
function foreseenAndDone(foreseen: Json[], changes: Json[], before: Json, after: Json) {
  const outcome = ({ name, action, reason }: Json, fields?: Json[]) => [
    name,
    { failure: action === 'failed' && reason, fields: changesToSpec(fields) },
  ];
  return [
    foreseen.map((change) => outcome(change, change.fields)),
    changes.map((change) => outcome(change, fieldChanges(change, before[change.name], after[change.name]))),
  ].map((outcomes) => Object.fromEntries(outcomes));
}

describe.concurrent.for(kinds)('a %s', (kind) => {
  const pairs = pairsOf(kind, COUNTS[kind] ?? 6, SEED);
  const [firsts, seconds] = [0, 1].map((side) => pairs.map((pair) => pair[side]));

  test('goes wherever kubectl apply takes it, in one rollout, and as diff says', async ({ site, expect }) => {
    const theirs = await admin.namespace();
    const viaKubectl = (manifests: Json[]) =>
      kubectl(['apply', '--validate=false', '-n', theirs, '-f', manifestFile(manifests)]);
    await Promise.all([succeed(viaKubectl(firsts)), site.web.apply(firsts)]);
    const before = await liveByName(firsts[0], site.ns);
    const preview = await settled(site.web.diff(seconds));
    const [{ stdout }, { changes }] = await Promise.all([
      viaKubectl(seconds),
      settled(site.web.apply(seconds)),
    ]);
    const [expected, after] = await Promise.all([theirs, site.ns].map((ns) => liveByName(firsts[0], ns)));

    const reached = (name: string) => stdout.includes(`/${name} `);
    expect(Object.keys(after).filter(reached).length).toBeGreaterThan(pairs.length / 2);
    for (const { name, action, reason, message } of changes) {
      const pair = `${message ?? ''} ${JSON.stringify(pairs.find(([one]) => one.metadata.name === name))}`;
      // kubectl fails on some unions. We fail only where no update can do it.
      if (reached(name)) expect.soft(specOf(after[name]), pair).toEqual(specOf(expected[name]));
      if (reached(name) || reason !== 'immutable') expect.soft(action, pair).not.toBe('failed');
      expect.soft(specWrites(before[name], after[name]), pair).toBeLessThanOrEqual(1);
      const foreseen = preview.changes.find((change) => change.name === name);
      const stays = isDeepStrictEqual(before[name].spec, after[name].spec);
      expect
        .soft(foreseen?.action, pair)
        .toBe(action === 'failed' ? action : stays ? 'unchanged' : 'updated');
    }
    const [said, done] = foreseenAndDone(preview.changes, changes, before, after);
    expect.soft(said).toEqual(done);
    const applied = new Set(changes.filter(({ action }) => action !== 'failed').map(({ name }) => name));
    await expectConverged(
      site,
      seconds.filter(({ metadata }) => applied.has(metadata.name)),
    );
  });

  test('is repaired by one apply after someone has put another spec in its place, as diff says', async ({
    site,
    expect,
  }) => {
    await site.web.apply(firsts);
    for (const second of seconds) await byHand(inNamespace(second, site.ns), '/spec', second.spec);
    const edited = await liveByName(firsts[0], site.ns);
    const preview = await settled(site.web.diff(firsts));
    const { changes } = await settled(site.web.apply(firsts));
    const after = await liveByName(firsts[0], site.ns);
    const [said, done] = foreseenAndDone(preview.changes, changes, edited, after);
    expect.soft(said).toEqual(done);
    const repaired: Json[] = [];
    for (const [first, second] of pairs) {
      const { name } = first.metadata;
      const { action, reason, message } = changes.find((change) => change.name === name)!;
      const pair = `${message ?? ''} ${JSON.stringify([first, second])}`;
      // By way of ExternalName, a Service can lose its address or gain one, which no update undoes.
      if (reason === 'immutable' && kind === 'Service') continue;
      expect.soft(action, pair).not.toBe('failed');
      expect.soft(after[name].spec, pair).toEqual(holding(first.spec));
      expect.soft(specWrites(edited[name], after[name]), pair).toBeLessThanOrEqual(1);
      repaired.push(first);
    }
    await expectConverged(site, repaired);
  });

  test('is adopted from kubectl and changed as diff says', async ({ site, expect }) => {
    await succeed(kubectl(['apply', '--validate=false', '-n', site.ns, '-f', manifestFile(firsts)]));
    const before = await liveByName(firsts[0], site.ns);
    const preview = await settled(site.web.diff(seconds, { adopt: true }));
    const { changes } = await settled(site.web.apply(seconds, { adopt: true }));
    const after = await liveByName(firsts[0], site.ns);
    const [said, done] = foreseenAndDone(preview.changes, changes, before, after);
    expect(changes).toHaveLength(pairs.length);
    expect(said).toEqual(done);
  });

  test('is as it was after a hand edit of any one field, and one apply', async ({ site, expect }) => {
    const edits = new Map<string, { manifest: Json; path: string; value: unknown }>();
    for (const manifest of firsts) {
      for (const [path, value] of leaves(manifest.spec, '/spec')) {
        // The node ports and the unused defaults that these edits bring about stay, after kubectl too.
        if (path === '/spec/allocateLoadBalancerNodePorts') continue;
        if (kind === 'DaemonSet' && value === 'OnDelete') continue;
        // Every workload has the same pod, so its fields are edited in one kind.
        if (kind === 'Deployment' || !/template\/spec\/(?!containers\/0\/(name|image)$)/.test(path))
          edits.set(path, edits.get(path) ?? { manifest, path, value: another(value) });
      }
    }
    const manifests = [...edits.values()].map(({ manifest }, at) =>
      inNamespace(manifest, site.ns, `e-${at}`),
    );
    await site.web.apply(manifests);
    const before = await liveByName(firsts[0], site.ns);
    const made = await Promise.all(
      [...edits.values()].map(({ path, value }, at) => byHand(manifests[at], path, value)),
    );
    expect(made.filter(Boolean).length).toBeGreaterThan(2);

    await site.web.apply(manifests);
    const after = await liveByName(firsts[0], site.ns);
    for (const [at, path] of [...edits.keys()].entries()) {
      expect.soft(specOf(after[`e-${at}`]), path).toEqual(specOf(before[`e-${at}`]));
      expect.soft(specWrites(before[`e-${at}`], after[`e-${at}`]), path).toBeLessThanOrEqual(2);
    }
    await expectConverged(site, manifests);
  });
});

/** False if the server refuses the edit. */
const byHand = (target: Json, path: string, value: unknown) =>
  admin.patch(target, [{ op: 'replace', path, value }]).then(
    () => true,
    (error) => (error.status === 422 ? false : Promise.reject(error)),
  );

const leaves = (value: Json, path: string): [string, Json][] =>
  typeof value === 'object'
    ? Object.entries(value).flatMap(([key, child]) => leaves(child, `${path}/${key}`))
    : [[path, value]];

const OTHER_WORD = {
  ...{ UDP: 'TCP', Always: 'Never', Never: 'OnFailure', Forbid: 'Allow', Local: 'Cluster', Delete: 'Retain' },
  ...{ ClientIP: 'None', None: 'ClientIP', Recreate: 'RollingUpdate', OnDelete: 'RollingUpdate' },
  ...{ ClusterIP: 'NodePort', NodePort: 'LoadBalancer', LoadBalancer: 'ClusterIP', '0 0 1 1 *': '0 0 2 1 *' },
};
function another(value: Json) {
  if (typeof value === 'boolean') return !value;
  return typeof value === 'number' ? value + 1 : (OTHER_WORD[value] ?? `${value}2`);
}

/** Matches whatever has all that `wanted` has. A list may have more items. */
function holding(wanted: Json): Json {
  if (typeof wanted !== 'object') return wanted;
  if (Array.isArray(wanted)) return expect.arrayContaining(wanted.map(holding));
  return expect.objectContaining(
    Object.fromEntries(Object.entries(wanted).map(([key, value]) => [key, holding(value)])),
  );
}
