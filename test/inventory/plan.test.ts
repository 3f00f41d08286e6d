import { describe, expect, test } from 'vitest';
import { applyStages, deleteStages } from '../../src/inventory/member/order.js';
import { planApplies } from '../../src/inventory/plan/apply.js';
import { digest } from '../../src/manifest/digest.js';
import { keyOf } from '../../src/manifest/identity.js';
import {
  configMap,
  crd,
  entryOf,
  id,
  kind,
  live,
  marked,
  namespace,
  verdicts,
  viewOf,
  wantedOf,
  widget,
} from './situation.js';

const a = configMap('a');
const owning = (fieldsV1) => [{ manager: 'kube-inventory', operation: 'Apply', fieldsV1 }];
const applied = {
  annotations: { ...marked(a), 'kube-inventory.dev/digest': digest(wantedOf(a).manifest) },
  managedFields: owning({ 'f:data': { 'f:x': {} } }),
};
const entry = entryOf(a, { fingerprint: live(a, applied).fingerprint });

function plan(metadata, listed, options = {}, wanted = wantedOf(a), view = viewOf([[a, metadata]])) {
  const entries = new Map(listed ? [[keyOf(a), listed]] : []);
  return planApplies(view, new Map([[keyOf(a), wanted]]), entries, options)[0];
}

describe('an apply', () => {
  test('has no task for an object with the same digest and field set', () => {
    expect(plan(applied, entry)).toMatchObject({ change: { action: 'unchanged' }, entry });
    expect(plan(applied, entry).task).toBeUndefined();
  });

  test.each([
    ['a field was taken', { ...applied, managedFields: owning({}) }, {}, 'updated drifted'],
    ['the field set is missing', { ...applied, managedFields: undefined }, {}, 'updated drifted'],
    ['the manifest changed', { ...applied, annotations: marked(a) }, {}, 'updated'],
    ['it is asked to be full', applied, { full: true }, 'updated'],
    ['the object is missing', 'absent', {}, 'created missing'],
  ])('writes when %s', (_, metadata, options, verdict) => {
    expect(verdicts([plan(metadata, entry, options)])).toEqual([verdict]);
  });

  test('stores a pending entry before a create or an adoption, with no UID that a delete could trust', () => {
    for (const step of [plan('absent'), plan({}, undefined, { adopt: true })]) {
      expect(step.entry.phase).toBe('pending');
      expect(step.entry.uid).toBeUndefined();
    }
  });

  test('writes to an object that was about to be deleted, so that a late DELETE misses', () => {
    expect(plan(applied, { ...entry, phase: 'deleting' }).task.annotate).toEqual({
      'kube-inventory.dev/revived': '7',
    });
  });

  test("refuses a stranger's object, and another inventory's even with adopt", () => {
    expect(() => plan({})).toThrow('app.yaml:1: ConfigMap shop/a exists and is not a member');
    const view = viewOf([[a, {}]]);
    view.otherInventories.set(keyOf(a), 'home/other');
    expect(() => plan({}, undefined, { adopt: true }, wantedOf(a), view)).toThrow('home/other');
    expect(verdicts([plan({}, undefined, { takeOver: true }, wantedOf(a), view)])).toEqual([
      'adopted taken-over',
    ]);
  });

  test('leaves a once object alone while its entry stands, except to mark it kept', () => {
    const annotations = { 'kube-inventory.dev/once': 'true' };
    const once = wantedOf(a, { annotations });
    const steps = [
      plan('absent', entry, {}, once),
      plan(applied, entry, {}, once),
      plan('absent', undefined, {}, once),
    ];
    expect(verdicts(steps)).toEqual(['unchanged once', 'unchanged once', 'created']);
    const keeps = wantedOf(a, { annotations: { ...annotations, 'kube-inventory.dev/keep': 'true' } });
    expect(plan(applied, entry, {}, keeps).task).toMatchObject({
      do: 'annotate',
      annotate: { 'kube-inventory.dev/keep': 'true' },
    });
  });

  test('creates an object again after the terminating Namespace that is about to take it', () => {
    const shop = namespace('shop');
    const view = viewOf([
      [a, applied],
      [shop, { deletionTimestamp: 'now' }],
    ]);
    const wanted = new Map([a, shop].map((object) => [keyOf(object), wantedOf(object)]));
    const [step] = planApplies(
      view,
      wanted,
      new Map([
        [keyOf(a), entry],
        [keyOf(shop), entryOf(shop)],
      ]),
      {},
    );
    expect(step.task).toMatchObject({ do: 'create', after: { ref: shop } });
  });
});

describe('stages', () => {
  const rbac = 'rbac.authorization.k8s.io';
  const steps = [
    kind('admissionregistration.k8s.io', 'ValidatingWebhookConfiguration'),
    widget('widget'),
    kind('apps', 'Deployment'),
    configMap('config'),
    kind(rbac, 'RoleBinding'),
    kind(rbac, 'Role'),
    crd('crd'),
    namespace('home'),
    namespace('shop'),
  ].map((ref) => ({ ref }));
  const names = (stages) => stages.map((stage) => stage.map(({ ref }) => ref.name).join(' '));

  test('an apply creates what is needed first', () => {
    expect(names(applyStages(steps))).toEqual([
      'crd home shop',
      'role',
      'rolebinding',
      'config',
      'widget deployment',
      'validatingwebhookconfiguration',
    ]);
  });

  test("a delete takes custom resources before workloads, and the ledger's Namespace last", () => {
    expect(names(deleteStages(id, steps))).toEqual([
      'validatingwebhookconfiguration',
      'widget',
      'deployment',
      'config',
      'rolebinding',
      'role',
      'crd',
      'shop',
      'home',
    ]);
  });

  test('an aggregated object is deleted while its APIService still serves it', () => {
    const service = { ...kind('apiregistration.k8s.io', 'APIService'), name: 'v1.example.com' };
    expect(names(deleteStages(id, [{ ref: service }, { ref: widget('w') }]))).toEqual([
      'w',
      'v1.example.com',
    ]);
  });
});
