import { describe, expect } from 'vitest';
import {
  admin,
  clusterRole,
  configMap,
  customKind,
  deployment,
  namespaceObject,
  secret,
  unique,
} from '../support/index.js';
import { annotated, KEEP, noMarks, test, type Site } from './site.js';

const RECREATE = { 'kube-inventory.dev/recreate': 'true' };

/** An installed release and its upgrade, which between them need each kind of write that a run makes. */
async function installed(site: Site) {
  const { ns } = site;
  const frozen = (key: string) =>
    configMap('frozen', ns, annotated(RECREATE, { immutable: true, data: { key } }));
  const [kept, replaced] = [secret('kept', ns, annotated(KEEP)), secret('replaced', ns)];
  const old = [frozen('1'), deployment('api', ns), clusterRole(unique('old'))];
  const next = [frozen('2'), deployment('api', ns, { metadata: { labels: { v: '2' } } }), secret('new', ns)];
  await site.direct().apply([...old, kept, replaced]);
  await admin.patch(old[2], noMarks);
  const strangers = [await site.replace(replaced), await admin.create(configMap('neighbour', ns))];
  return { next, members: [...old, ...next], kept, strangers };
}

/** The same, for a release that brings its own Namespace and CRD. */
async function installedWithContainers(site: Site) {
  const [team, { crd, instance }] = [unique('team'), customKind()];
  const old = [namespaceObject(team), configMap('inside', team)];
  const next = [crd, instance('widget', site.ns)];
  await site.direct().apply(old);
  const strangers = [await admin.create(configMap('neighbour', site.ns))];
  return { next, members: [...old, ...next], kept: undefined, strangers };
}

/** The same, for a release whose Namespace holds its ledger. */
async function installedAtHome(site: Site) {
  const members = [namespaceObject(site.ns), clusterRole(unique('old'))];
  await site.direct().apply(members, { adopt: true });
  return {
    next: [],
    members,
    kept: undefined,
    strangers: [await admin.create(clusterRole(unique('other')))],
  };
}

// Each count includes the two writes of the ledger. The first test of a suite proves that none is left out.
describe.concurrent.for([
  { what: 'an upgrade', verb: 'apply', install: installed, writes: 9 },
  { what: 'a delete', verb: 'delete', install: installed, writes: 6 },
  {
    what: 'an upgrade from a Namespace to a CRD',
    verb: 'apply',
    install: installedWithContainers,
    writes: 6,
  },
  { what: "a delete of the ledger's own Namespace", verb: 'delete', install: installedAtHome, writes: 4 },
])('$what', ({ verb, install, writes }) => {
  async function start(site: Site, kill?: { nth: number; moment: string }) {
    const release = await install(site);
    // Renewals come with the clock, and conflicts with the controllers. Neither is a write of its own.
    const seen = new Set<string>();
    const isNext = ({ write, method, path, body }) => {
      const step = `${method} ${path} ${body.includes('"lock"')} ${body.includes('"resourceVersion":"1"')}`;
      const renews = body.includes('"lock"') && seen.size > 0;
      if (!write || renews || seen.has(step)) return false;
      return seen.add(step).size === kill?.nth;
    };
    const running = site.command([verb, 'web', '--lock-ttl=2s'], verb === 'apply' ? release.next : undefined);
    const stop = () => running.kill();
    site.proxy.rule({
      match: isNext,
      ...(kill?.moment === 'before' ? { before: stop, fault: 'drop' } : { after: stop, fault: 'lose-reply' }),
    });
    return { ...release, ended: await running, count: seen.size };
  }

  test(`makes ${writes} writes`, async ({ site }) => {
    const { ended, count } = await start(site);
    expect([ended.code, count], ended.stderr).toEqual([0, writes]);
  });

  const kills = ['before', 'after'].flatMap((moment) =>
    Array.from({ length: writes }, (_, index) => ({ moment, nth: index + 1 })),
  );
  test.for(kills)(
    'killed $moment write $nth leaves a later delete no member to miss and no stranger to touch',
    async (kill, { site }) => {
      const { ended, members, kept, strangers } = await start(site, kill);
      expect(ended.signal, ended.stderr).toBe('SIGKILL');

      await site.web.delete();
      expect((await Promise.all(members.map((member) => admin.get(member)))).filter(Boolean)).toEqual([]);
      expect(await Promise.all(strangers.map((stranger) => admin.get(stranger)))).toEqual(strangers);
      if (kept) expect((await admin.get(kept)).metadata.annotations).toEqual(KEEP);
      expect(await site.listed()).toBeUndefined();
    },
  );
});
