import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatManifests } from '../../src/cli/print/manifests.js';
import { fieldsIn, subtract, unite } from '../../src/inventory/merge/field-set.js';
import { planTransfer, USUAL_MANAGERS } from '../../src/inventory/merge/field-transfer.js';
import { CONFIG_MAPS, refTo } from '../../src/kube/resource.js';
import { parseManifests } from '../../src/manifest/parse.js';

const data = (...keys: string[]) => ({ 'f:data': Object.fromEntries(keys.map((key) => [`f:${key}`, {}])) });
const entry = (manager: string, operation: string, fieldsV1, subresource?: string) => ({
  manager,
  operation,
  apiVersion: 'v1',
  fieldsV1,
  subresource,
});
const manifest = (values) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'x' }, data: values });

function transfer(managedFields, terms = {}) {
  const metadata = { name: 'x', uid: 'u', resourceVersion: '1', managedFields };
  const live = { metadata, data: { a: '1', b: '1', c: '1' } };
  const all = { manifests: [], replaced: USUAL_MANAGERS, absorbed: [], adopting: true, ...terms };
  return planTransfer(refTo(CONFIG_MAPS, 'shop', 'x'), live, all);
}

test('a server-side applier is absorbed by its whole name, and subresources and the rest are left', () => {
  const others = [
    entry('kubectl-rollout', 'Update', data('b')),
    entry('kubectl', 'Update', data('c'), 'scale'),
  ];
  const [ours, ...rest] = transfer([...others, entry('kubectl', 'Apply', data('a'))]).managedFields;
  expect(ours).toMatchObject({ manager: 'kube-inventory', operation: 'Apply' });
  expect(ours.fieldsV1['f:data']).toEqual({ 'f:a': {} });
  expect(rest).toEqual(others);
});

test.each(['kubectl-create', 'before-first-apply'])('the field set of %s is no proof', (manager) => {
  expect(transfer([entry(manager, 'Update', data('a', 'b'))])).toEqual({
    managedFields: undefined,
    leftovers: [{ manager, paths: ['data.a', 'data.b'] }],
  });
});

test("a field that was edited away from the manifest's value stays with its editor", () => {
  const manifests = [manifest({ a: '1', b: 'other' })];
  const [ours, editor] = transfer([entry('kubectl-edit', 'Update', data('a', 'b'))], {
    manifests,
  }).managedFields;
  expect([ours.fieldsV1['f:data'], editor.fieldsV1]).toEqual([{ 'f:a': {} }, data('b')]);
});

test('a port with no protocol is the TCP one', () => {
  const [tcp, udp] = ['TCP', 'UDP'].map((protocol) => `k:{"port":53,"protocol":"${protocol}"}`);
  const item = { '.': {}, 'f:port': {} };
  expect(fieldsIn({ [tcp]: item, [udp]: item }, [{ port: 53 }])).toEqual({ [tcp]: item });
});

test('a list item that is owned itself stays so when its fields come and go', () => {
  const [bare, child] = [{ 'k:{"name":"a"}': {} }, { 'k:{"name":"a"}': { 'f:image': {} } }];
  const both = unite(bare, child);
  expect(both).toEqual({ 'k:{"name":"a"}': { '.': {}, 'f:image': {} } });
  expect([subtract(both, child), subtract(both, bare)]).toEqual([bare, child]);
});

test('an exported string reads back as the same string', () => {
  const words = [
    'on',
    'No',
    'y',
    '~',
    '<<',
    '=',
    '0755',
    '0o7',
    '0x1F',
    '0b1',
    '1_000',
    '1e3',
    '1:30',
    '.inf',
    '+1',
    '2001-01-01',
    'a\tb\n',
    '---\n',
    '\uFEFFa',
  ];
  const text = fc.oneof(
    fc.constantFrom(...words),
    fc.stringMatching(/^[-+01._:exo]{1,5}$/),
    fc.string({ unit: 'grapheme' }),
  );
  const property = fc.property(text, text, (key, value) => {
    const manifests = [manifest({ [key]: value }), manifest({ [value]: key })];
    expect(parseManifests(formatManifests(manifests, 'yaml'))).toEqual(manifests);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
