// What `diff` says is compared with what `apply` then does, field by field. MERGE_SEED tries other manifests.
import { describe } from 'vitest';
import { fieldChanges } from '../../src/inventory/merge/field-changes.js';
import { settled, test, type Site } from '../safety/site.js';
import { admin, kubectl, manifestFile, succeed, type Json } from '../support/index.js';
import { COUNTS, kinds, liveByName, pairsOf, SEED } from './manifests.js';

/** Each leaves objects that `firsts` made, and gives the manifests to apply to them. */
const histories: Record<string, (site: Site, firsts: Json[], seconds: Json[]) => Promise<Json[]>> = {
  'a change of its manifest': async (site, firsts, seconds) => {
    await site.web.apply(firsts);
    return seconds;
  },
  'a hand edit': async (site, firsts, seconds) => {
    await site.web.apply(firsts);
    for (const { spec, ...second } of seconds) {
      const target = { ...second, metadata: { ...second.metadata, namespace: site.ns } };
      await admin
        .patch(target, [{ op: 'replace', path: '/spec', value: spec }])
        .catch((error) => (error.status === 422 ? undefined : Promise.reject(error)));
    }
    return firsts;
  },
  'its adoption from kubectl': async (site, firsts, seconds) => {
    await succeed(kubectl(['apply', '--validate=false', '-n', site.ns, '-f', manifestFile(firsts)]));
    return seconds;
  },
};

/** A dry run allocates other addresses and ports than the write, and controllers write to metadata meanwhile. */
const inSpec = (fields: Json[] = []) =>
  JSON.parse(
    JSON.stringify(
      fields
        .filter(({ path }) => path.startsWith('/spec'))
        .map((field) => (/clusterIP|nodePort/i.test(field.path) ? field.path : field)),
      (key, value) => (key === 'nodePort' ? 'allocated' : value),
    ),
  );

describe.concurrent.for(kinds)('diff predicts what apply does to a %s', (kind) => {
  const pairs = pairsOf(kind, COUNTS[kind] ?? 6, SEED);
  const [firsts, seconds] = [0, 1].map((side) => pairs.map((pair) => pair[side]));

  test.for(Object.keys(histories))('after %s', async (history, { site, expect }) => {
    const manifests = await histories[history](site, firsts, seconds);
    const before = await liveByName(firsts[0], site.ns);
    site.proxy.reset();
    const foreseen = await settled(site.web.diff(manifests, { adopt: true }));
    expect(site.proxy.writes()).toEqual([]);
    const { changes } = await settled(site.web.apply(manifests, { adopt: true }));
    const after = await liveByName(firsts[0], site.ns);

    expect(changes).toHaveLength(pairs.length);
    for (const { name, action, reason } of changes) {
      const pair = JSON.stringify(pairs.find(([one]) => one.metadata.name === name));
      const said = foreseen.changes.find((change) => change.name === name)!;
      expect.soft(said.action === 'failed' && said.reason, pair).toBe(action === 'failed' && reason);
      const done = fieldChanges({ group: '', kind, namespace: site.ns, name }, before[name], after[name]);
      expect.soft(inSpec(said.fields), pair).toEqual(inSpec(done));
    }
  });
});
