import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { certificate } from '../support/certificate.js';
import { admin, configMap, eventually, object, unique, type Json } from '../support/index.js';

type Verdict = object | undefined | void;

/**
 * Puts `judge` over the ConfigMaps and Secrets of one namespace, and returns how to lift it. `judge` gets the
 * admission request, and gives the response or nothing. It is a webhook, since 1.29 has no admission policies.
 */
export async function admissionPolicy(
  namespace: string,
  judge: (request: Json) => Verdict | Promise<Verdict>,
  { failurePolicy = 'Fail', kind: configurationKind = 'ValidatingWebhookConfiguration' } = {},
) {
  const { certFile, keyFile } = await certificate();
  const cert = readFileSync(certFile);
  let [called, lifted] = [false, false];
  const server = createServer({ cert, key: readFileSync(keyFile) }, async (incoming, response) => {
    const { apiVersion, kind, request }: Json = await json(incoming);
    called = true;
    const verdict = { uid: request.uid, allowed: true, ...(!lifted && (await judge(request))) };
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ apiVersion, kind, response: verdict }));
  });
  await once(server.unref().listen(0, '127.0.0.1'), 'listening');

  const webhook = {
    name: 'policy.example.com',
    clientConfig: {
      url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
      caBundle: cert.toString('base64'),
    },
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
    rules: [
      { apiGroups: [''], apiVersions: ['v1'], operations: ['*'], resources: ['configmaps', 'secrets'] },
    ],
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    timeoutSeconds: 30,
    failurePolicy,
  };
  const configuration = await admin.create(
    object('admissionregistration.k8s.io/v1', configurationKind, unique('policy'), '', {
      webhooks: [webhook],
    }),
  );
  await eventually(async () => {
    await admin.request('POST', `/api/v1/namespaces/${namespace}/configmaps?dryRun=All`, configMap('probe'));
    return called;
  });
  return async () => {
    lifted = true;
    await admin.delete(configuration);
  };
}

export const denial = (message: string, status: object = {}) => ({
  allowed: false,
  status: { message, ...status },
});

export const denyDelete = (namespace: string, name: string) =>
  admissionPolicy(namespace, (request) =>
    request.operation === 'DELETE' && request.name === name ? denial('there is a change freeze') : undefined,
  );
