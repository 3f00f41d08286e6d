// Valid manifests of the built-in workloads and Services, each made by one choice for every part that can vary.
import fc from 'fast-check';
import { object, type Json } from '../support/index.js';

/** By path: the values that it may have. Any part may be left out too. The path '' adds to the spec itself. */
type Choices = Record<string, Json[]>;

const handlers = [
  { httpGet: { port: 80, path: '/healthz' } },
  { tcpSocket: { port: 80 } },
  { exec: { command: ['true'] } },
];
const probes = [...handlers, { grpc: { port: 80 } }, { ...handlers[0], periodSeconds: 5 }];
const env = (source: object) => [
  { name: 'MODE', ...source },
  { name: 'LEVEL', value: 'info' },
];
const volumes = [
  { emptyDir: {} },
  { emptyDir: { medium: 'Memory' } },
  // The server gives a volume with no source an emptyDir.
  {},
  { configMap: { name: 'files' } },
  { secret: { secretName: 'files' } },
  { hostPath: { path: '/data' } },
  { persistentVolumeClaim: { claimName: 'data' } },
  { projected: { sources: [{ configMap: { name: 'files' } }] } },
  { downwardAPI: { items: [{ path: 'name', fieldRef: { fieldPath: 'metadata.name' } }] } },
];

const CONTAINER: Choices = {
  livenessProbe: probes,
  readinessProbe: probes,
  lifecycle: handlers.map((preStop) => ({ preStop })),
  env: [
    env({ value: 'fast' }),
    env({ value: 'fast' }).reverse(),
    env({}),
    env({ valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }),
    env({ valueFrom: { resourceFieldRef: { resource: 'limits.cpu' } } }),
    env({ valueFrom: { secretKeyRef: { name: 'keys', key: 'mode' } } }),
    env({ valueFrom: { configMapKeyRef: { name: 'keys', key: 'mode' } } }),
  ],
  ports: [
    [{ containerPort: 80, name: 'http' }],
    [{ containerPort: 8080, name: 'http' }],
    [{ containerPort: 80, name: 'http', protocol: 'UDP' }],
    [{ containerPort: 80 }, { containerPort: 443, name: 'https' }],
  ],
  resources: [{}, { limits: { cpu: '1' } }, { requests: { cpu: '2', memory: '1Gi' }, limits: { cpu: '2' } }],
  args: [['--fast'], ['--slow', '--quiet']],
  imagePullPolicy: ['Always'],
  securityContext: [
    { seccompProfile: { type: 'RuntimeDefault' }, allowPrivilegeEscalation: false },
    { seccompProfile: { type: 'Localhost', localhostProfile: 'app.json' } },
    { privileged: true },
  ],
};

const under = (prefix: string, choices: Choices): Choices =>
  Object.fromEntries(Object.entries(choices).map(([path, values]) => [`${prefix}.${path}`, values]));

const POD: Choices = {
  ...under('containers.0', CONTAINER),
  volumes: volumes.map((source) => [{ name: 'data', ...source }]),
  initContainers: ['setup', 'migrate'].map((name) => [{ name, image: 'example.invalid/setup:1' }]),
  serviceAccountName: ['app'],
  tolerations: [[{ key: 'a', operator: 'Exists' }], [{ key: 'a', value: 'b' }]],
  securityContext: [{ runAsUser: 1000 }, { fsGroup: 1000 }],
  terminationGracePeriodSeconds: [5],
};

const strategies = (other: string, rollingUpdate: object) => [
  {},
  { type: other },
  { type: 'RollingUpdate' },
  { type: 'RollingUpdate', rollingUpdate },
  { rollingUpdate },
];

// No pod is ever made: there are no replicas, no node has this label, and Jobs are suspended.
const template = (more: object = {}) => ({
  metadata: { labels: { app: 'app' } },
  spec: {
    nodeSelector: { pool: 'none' },
    containers: [{ name: 'main', image: 'example.invalid/app:1' }],
    ...more,
  },
});
const selected = { selector: { matchLabels: { app: 'app' } }, template: template() };
const jobSpec = { suspend: true, template: template({ restartPolicy: 'Never' }) };
const inPod = under('template.spec', POD);

const KINDS: Record<string, { apiVersion: string; spec: object; choices: Choices }> = {
  Deployment: {
    apiVersion: 'apps/v1',
    spec: { ...selected, replicas: 0, paused: true },
    choices: { ...inPod, strategy: strategies('Recreate', { maxSurge: 2 }), revisionHistoryLimit: [3] },
  },
  StatefulSet: {
    apiVersion: 'apps/v1',
    spec: { ...selected, replicas: 0, serviceName: 'app' },
    choices: {
      ...inPod,
      updateStrategy: strategies('OnDelete', { partition: 1 }),
      persistentVolumeClaimRetentionPolicy: [{ whenScaled: 'Delete' }],
    },
  },
  DaemonSet: {
    apiVersion: 'apps/v1',
    spec: selected,
    choices: {
      ...inPod,
      updateStrategy: [
        ...strategies('OnDelete', { maxUnavailable: 2 }),
        { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
      ],
    },
  },
  ReplicaSet: { apiVersion: 'apps/v1', spec: { ...selected, replicas: 0 }, choices: inPod },
  ReplicationController: {
    apiVersion: 'v1',
    spec: { ...selected, selector: { app: 'app' }, replicas: 0 },
    choices: inPod,
  },
  Job: {
    apiVersion: 'batch/v1',
    spec: jobSpec,
    choices: { parallelism: [1, 2], activeDeadlineSeconds: [600], backoffLimit: [2] },
  },
  CronJob: {
    apiVersion: 'batch/v1',
    spec: { schedule: '0 0 1 1 *', suspend: true, jobTemplate: { spec: jobSpec } },
    choices: { ...under('jobTemplate.spec', inPod), concurrencyPolicy: ['Forbid'], timeZone: ['Etc/UTC'] },
  },
  Service: {
    apiVersion: 'v1',
    spec: { ports: [{ port: 80 }] },
    choices: {
      '': [
        { type: 'ClusterIP' },
        { type: 'ClusterIP', internalTrafficPolicy: 'Local' },
        { clusterIP: 'None' },
        { type: 'NodePort' },
        { type: 'NodePort', externalTrafficPolicy: 'Local' },
        { type: 'LoadBalancer' },
        { type: 'LoadBalancer', externalTrafficPolicy: 'Local', loadBalancerSourceRanges: ['10.0.0.0/8'] },
        { type: 'LoadBalancer', allocateLoadBalancerNodePorts: false },
        { type: 'ExternalName', externalName: 'db.example.invalid' },
      ],
      ports: [
        [{ port: 81 }],
        [{ port: 80, name: 'http', targetPort: 8080 }],
        [{ port: 8080, name: 'http', targetPort: 'http' }],
        [{ port: 80, name: 'http', protocol: 'UDP' }],
        [
          { port: 443, name: 'https' },
          { port: 80, name: 'http' },
        ],
      ],
      selector: [{ app: 'app' }, { name: 'app', tier: 'web' }],
      sessionAffinity: ['ClientIP', 'None'],
    },
  },
};

export const kinds = Object.keys(KINDS);

type Picks = Record<string, Json>;

function manifestOf(kind: string, name: string, picks: Picks): Json {
  const spec: Json = structuredClone({ ...KINDS[kind].spec, ...picks[''] });
  for (const [path, value] of Object.entries(picks)) {
    if (path === '' || value === undefined) continue;
    const steps = path.split('.');
    steps.slice(0, -1).reduce((parent, step) => parent[step], spec)[steps.at(-1)!] = structuredClone(value);
  }
  return object(KINDS[kind].apiVersion, kind, name, '', { spec });
}

/** `count` pairs of manifests. The two of a pair have one name, and differ in most of their parts. */
export function pairsOf(kind: string, count: number, seed: number): [Json, Json][] {
  const parts = Object.entries(KINDS[kind].choices).map(([path, values]) => [
    path,
    fc.constantFrom(undefined, ...values),
  ]);
  const model = Object.fromEntries(parts);
  const pair = fc.tuple(fc.record(model), fc.record(model, { requiredKeys: [] }));
  return fc
    .sample(fc.noBias(pair), { seed, numRuns: count })
    .map(([first, changes]: Picks[], index) => [
      manifestOf(kind, `app-${index}`, first),
      manifestOf(kind, `app-${index}`, { ...first, ...changes }),
    ]);
}
