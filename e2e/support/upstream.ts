import { Agent, type RequestOptions } from 'node:https';
import type { KubeConfig } from '@kubernetes/client-node';

/** What `https.request` needs to reach a kubeconfig's server as its user, on kept-alive connections. */
export async function upstreamOf(kubeConfig: KubeConfig) {
  const options: RequestOptions = {};
  await kubeConfig.applyToHTTPSOptions(options);
  const { ca, cert, key, rejectUnauthorized = true, servername, headers } = options;
  return {
    server: kubeConfig.getCurrentCluster()!.server.replace(/\/$/, ''),
    agent: new Agent({ keepAlive: true, ca, cert, key, rejectUnauthorized, servername }),
    headers: { ...headers } as Record<string, string>,
  };
}
