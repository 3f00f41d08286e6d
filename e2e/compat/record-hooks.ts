// Records rollouts and deletes with hooks, each stopped at another point.
import type { Json } from '../support/admin.js';
import type { Plane } from '../support/control-plane.js';
import { eventually } from '../support/eventually.js';
import { startKubelet } from '../support/kubelet.js';
import { configMap, job, manifestFile, namespaceObject, secret } from '../support/objects.js';
import { succeed } from '../support/process.js';
import { stored, type Recording } from './recording.js';

const noted = (notes: Record<string, string>) => ({ metadata: { annotations: notes } });

function app(namespace: string, version: string) {
  const hook = (name: string, event: string, notes = {}) => {
    const made = job(name, namespace, noted({ 'helm.sh/hook': event, ...notes }));
    made.spec.template.spec.containers[0].image = `example.invalid/app:${version}`;
    return made;
  };
  const data = { key: version };
  const later = { 'helm.sh/hook-weight': '1' };
  return [
    hook('create-db', 'pre-install', { 'helm.sh/hook-delete-policy': 'hook-succeeded' }),
    hook('welcome', 'post-install'),
    configMap('sql', namespace, {
      data,
      ...noted({ 'helm.sh/hook': 'pre-upgrade', 'helm.sh/hook-weight': '-1' }),
    }),
    hook('migrate', 'pre-upgrade'),
    hook('reindex', 'pre-upgrade', later),
    hook('notify', 'post-upgrade'),
    hook('smoke', 'post-upgrade', later),
    hook('backup', 'pre-delete'),
    hook('drain', 'pre-delete', later),
    hook('sweep', 'post-delete'),
    secret('login', namespace),
    configMap('settings', namespace, { data }),
    configMap(`only-${version}`, namespace, noted({ 'kube-inventory.dev/wave': '1' })),
  ];
}

/** By the name of the recording: what is run, and the hook or member that it is waiting for when it is killed. */
const STOPS = {
  'install-at-post-hook': ['install', 'welcome'],
  'upgrade-at-pre-hook': ['upgrade', 'reindex'],
  'upgrade-at-post-hook': ['upgrade', 'notify'],
  'upgrade-finished': ['upgrade'],
  'delete-at-pre-hook': ['delete', 'drain'],
  'delete-at-finalizer': ['delete', 'only-1'],
  'delete-at-post-hook': ['delete', 'sweep'],
};

export async function recordHooks(plane: Plane, command: string): Promise<Record<string, Recording>> {
  const recordings = Object.entries(STOPS).map(async ([namespace, [during, waitsFor]]) => {
    await plane.admin.create(namespaceObject(namespace));
    const script = (pod: Json) => (pod.metadata.labels['job-name'] === waitsFor ? 'hang' : 'ok');
    const kubelet = await startKubelet(plane, { namespace, script });
    const run = (verb: string, ...flags: string[]) =>
      plane.run(process.execPath, [command, verb, 'web', '-n', namespace, ...flags]);

    const installed = app(namespace, '1');
    const manifests = during === 'upgrade' ? app(namespace, '2') : installed;
    if (during !== 'install') await succeed(run('apply', '-f', manifestFile(installed)));
    const held = waitsFor === 'only-1';
    if (held)
      await plane.admin.patch(configMap(waitsFor, namespace), {
        metadata: { finalizers: ['example.com/hold'] },
      });
    const running =
      during === 'delete' ? run('delete', '--lock-ttl', '3s') : run('apply', '-f', manifestFile(manifests));
    if (waitsFor) {
      await eventually(() => running.output.stderr.includes(`${namespace}/${waitsFor}${held ? ' is' : ':'}`));
      await running.kill();
    } else await succeed(running);
    await kubelet.stop();

    const everything = [...installed, configMap('only-2', namespace), secret('inventory.web', namespace)];
    return [namespace, { manifests, ...(await stored(plane.admin, namespace, everything)) }];
  });
  return Object.fromEntries(await Promise.all(recordings));
}
