// Each right that operatorRbac gives is needed, or is one that the docs call optional.
import { describe, expect, test } from 'vitest';
import { connect } from '../../src/index.js';
import { createReconciler, runOperator } from '../../src/operator/index.js';
import { rbacManifests } from '../../src/operator/rbac/manifests.js';
import { rightsFor } from '../../src/operator/rbac/rights.js';
import { accountFrom, admin, eventually, object, plane, restrictedAccount } from '../support/index.js';
import { service, serviceAccount, unique } from '../support/index.js';
import { ownerKind } from '../support/operator-library.js';
import { readyOf } from '../support/operator.js';
import { annotated, eventsOf } from './site.js';

const kind = await ownerKind(admin);
const rbac = 'rbac.authorization.k8s.io';

/** Each list has kinds of its own, so that no right stands in for another. */
const kinds = {
  owners: [`widgets.${kind.type.apiVersion.split('/')[0]}`],
  members: ['services', `rolebindings.${rbac}`],
  reads: ['podtemplates'],
  patches: ['resourcequotas'],
  tenantMembers: ['limitranges'],
  binds: ['system:node-proxier'],
};

async function render({ metadata: { name }, spec: { size } }, { read, list, seed }) {
  const limits = (named, extra?) => object('v1', 'LimitRange', named, '', { spec: { limits: [] }, ...extra });
  if (name === 'tenant') return [limits('deleted'), limits('kept', annotated('keep'))];
  await seed();
  await read({ apiVersion: 'v1', kind: 'PodTemplate', name: 'absent' });
  await list({ apiVersion: 'v1', kind: 'PodTemplate' });
  const spec = { ports: [{ port: size }] };
  return [
    service('changed', undefined, { spec }),
    object('v1', 'ResourceQuota', 'theirs', '', {
      metadata: { ...annotated('patch').metadata, labels: { a: 'b' } },
    }),
    service(`pruned-${size}`),
    service('hook', undefined, { spec, ...annotated('hook', 'pre-delete') }),
    object(`${rbac}/v1`, 'RoleBinding', 'bound', '', {
      roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: kinds.binds[0] },
    }),
  ];
}

/**
 * Installs, upgrades and deletes an owner, and cleans up after a tenant whose account is gone, with the verbs that
 * `keeps` lets through. It rejects with the first line that the operator logs at one of `levels`.
 */
async function life(keeps, { levels = ['warn', 'error'], confined = false } = {}) {
  const site = await kind.apart();
  const { ledgerNamespace: namespace, ns } = site;
  const watchNamespace = confined ? ns : undefined;
  const options = { name: unique('operator'), namespace, watchNamespace, ...kinds };
  const rights = rightsFor(options).map((right) => ({
    ...right,
    required: right.required.filter((verb) => keeps(right, verb)),
    optional: right.optional.filter((verb) => keeps(right, verb)),
  }));
  const granted = rights.filter(({ required, optional }) => required.length + optional.length > 0);
  const cluster = connect((await accountFrom(plane, rbacManifests(options, granted))).kubeConfig);
  await restrictedAccount(plane, ns, [{ namespace: ns }], 'deployer');
  await admin.create(object('v1', 'ResourceQuota', 'theirs', ns));

  const [abort, complaints] = [new AbortController(), []];
  // A step that falls between the deletion of the account and that of its tenant rightly logs this.
  let expected;
  const logAt = (level) => [
    level,
    (_, message) => levels.includes(level) && message !== expected && complaints.push(message),
  ];
  const settings = ({ metadata }) => (metadata.name === 'tenant' ? { serviceAccountName: 'deployer' } : {});
  const reconcile = createReconciler(cluster, { ledgerNamespace: namespace, render, settings });
  const running = runOperator(cluster, {
    ...options,
    signal: abort.signal,
    logger: Object.fromEntries(['debug', 'info', 'warn', 'error'].map(logAt)),
    controllers: [{ ...site.type, namespace: watchNamespace, reconcile }],
  }).catch((error) => complaints.push(error.message));

  const until = async (check) => {
    await eventually(async () => complaints.length > 0 || (await check()));
    if (complaints.length > 0) throw new Error(complaints[0]);
  };
  const applied = (owner) =>
    until(async () => {
      const live = await admin.get(owner);
      const { reason, observedGeneration } = readyOf(live) ?? {};
      return reason === 'Applied' && observedGeneration === live.metadata.generation;
    });
  const deleted = async (owner) => (await admin.delete(owner), until(async () => !(await admin.get(owner))));
  try {
    const [owner, tenant] = [await site.create('w'), await site.create('tenant')];
    await applied(owner);
    await until(async () => (await eventsOf(owner, 'Applied')).length > 0);
    await admin.patch(owner, { spec: { size: 2 } });
    await applied(owner);
    await deleted(owner);
    await applied(tenant);
    expected = `ServiceAccount ${ns}/deployer does not exist, or is being deleted`;
    await admin.delete(serviceAccount('deployer', ns));
    await deleted(tenant);
  } finally {
    abort.abort();
    await running;
  }
  await until(() => true);
  const left = [...(await admin.list('v1', 'LimitRange', ns)), ...(await site.ledgers())];
  expect(left.map(({ metadata }) => metadata.name)).toEqual(['kept']);
}

describe.concurrent('an operator', () => {
  test('lives without a warning on the rights of operatorRbac', () => life(() => true));

  test('does so in one namespace, with no ClusterRole', () => life(() => true, { confined: true }));

  test('lives without any of the optional ones', () =>
    life((right, verb) => right.required.includes(verb), { levels: ['error'] }));

  const required = rightsFor({ name: 'a', namespace: 'b', ...kinds }).flatMap(({ on, required }) =>
    required.map((verb) => [verb, on]),
  );
  test.each(required)('is refused something without %s on %s', (lacks, on) =>
    expect(life((right, verb) => right.on !== on || verb !== lacks)).rejects.toThrow(/forbidden/i),
  );
});
