// b9c1720 knows no shared or patched member, and would delete one.
import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { common, formatOf, patchOf, shared } from '../holders/members.js';
import { inventoryVia } from '../safety/site.js';
import { admin, configMap, manifestFile, plane, root, scratch, testProxy } from '../support/index.js';
import { FIXTURES } from './recording.js';

const RELEASE = 'b9c1720';
/** What the release answered to a ledger of that format. */
const recorded = JSON.parse(readFileSync(join(FIXTURES, RELEASE, 'format-2.json'), 'utf8'));
const hasHistory = spawnSync('git', ['cat-file', '-e', RELEASE], { cwd: root }).status === 0;

function buildRelease() {
  const folder = scratch({});
  const input = execFileSync('git', ['archive', RELEASE], { cwd: root, maxBuffer: 1 << 28 });
  execFileSync('tar', ['-x'], { cwd: folder, input });
  symlinkSync(join(root, 'node_modules'), join(folder, 'node_modules'));
  execFileSync(process.execPath, ['scripts/build.js', '--command-only'], { cwd: folder });
  return join(folder, 'dist/bin/inventory.js');
}

test(`${RELEASE} refuses a ledger with a shared or patched member, and writes nothing`, async () => {
  const [ns, proxy] = await Promise.all([admin.namespace(), testProxy()]);
  const theirs = await admin.create(configMap('theirs', ns));
  await inventoryVia(plane, ns, 'holder').apply([shared(common(ns))]);
  await inventoryVia(plane, ns, 'patcher').apply([patchOf(theirs, { data: { ours: 'ours' } })]);
  for (const name of ['holder', 'patcher']) expect(await formatOf(name, ns)).toBe(recorded.format);
  // A shallow clone has only the recording.
  if (!hasHistory) return;

  const command = buildRelease();
  const released = (...args: string[]) => proxy.run(process.execPath, [command, ...args, '-n', ns]);
  const runs = ['holder', 'patcher'].flatMap((name) =>
    [['delete'], ['apply', '-f', manifestFile([configMap('other')])]].map(async ([verb, ...flags]) => {
      const { code, stderr } = await released(verb, name, ...flags);
      expect([code, stderr]).toEqual([recorded.code, expect.stringContaining(recorded.message)]);
    }),
  );
  await Promise.all(runs);
  // Nor does it adopt a shared object into an inventory of its own.
  const { code, stderr } = await released('apply', 'old', '--adopt', '-f', manifestFile([common(ns)]));
  expect([code, stderr]).toEqual([2, expect.stringContaining('belongs to the inventory shared')]);
  expect(proxy.writes()).toEqual([]);
});
