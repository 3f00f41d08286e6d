import { expect, test } from 'vitest';
import { admin, deployment, eventually, job, plane } from './index.js';
import { startKubelet } from './kubelet.js';

test("the stand-in kubelet's pods satisfy the real controllers, and it records their order", async () => {
  const namespace = await admin.namespace();
  const script = (pod) => (pod.metadata.name.startsWith('bad') ? 'fail' : undefined);
  const kubelet = await startKubelet(plane, { namespace, script });
  const slow = job('slow', namespace);
  slow.spec.template.spec.containers[0].image = 'example.invalid/app:hang';
  const reaches = (object, status) =>
    eventually(async () => expect((await admin.get(object)).status).toMatchObject(status));

  await reaches(await admin.create(job('good', namespace)), { succeeded: 1 });
  await reaches(await admin.create(job('bad', namespace, { spec: { backoffLimit: 0 } })), { failed: 1 });
  await admin.create(slow);
  await eventually(() => expect(kubelet.order()).toEqual(['good', 'bad', 'slow']));
  await reaches(kubelet.started[2].pod, { phase: 'Running' });
  await kubelet.play(kubelet.started[2].pod, 'ok');
  await reaches(slow, { succeeded: 1 });
  const web = await admin.create(deployment('web', namespace, { spec: { replicas: 2 } }));
  await reaches(web, { availableReplicas: 2 });
  await kubelet.stop();
});
