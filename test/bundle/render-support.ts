import { afterAll } from 'vitest';
import { startGitServer, type Files } from '../../e2e/support/git-server.js';
import { RENDER_LIMITS } from '../../src/sandbox/limits.js';
import { BundleRenderer } from '../../src/bundle/render.js';

const operators: BundleRenderer[] = [];
afterAll(() => operators.forEach((operator) => operator.close()));

/** What one operator process keeps between renders. It is closed when the test file ends. */
export function newOperator(limits = {}) {
  operators.push(new BundleRenderer({ ...RENDER_LIMITS, ...limits }));
  return operators.at(-1)!;
}

export const configMap = (name: string) => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`;
export const names = async (objects: ReturnType<typeof render>) =>
  (await objects).map(({ metadata }) => metadata.name);

export const CAPABILITIES = {
  version: 'v1.31.4',
  apiVersions: ['apps/v1', 'apps/v1/Deployment', 'v1', 'v1/Pod'],
};

const encoded = (keys = {}) =>
  Object.fromEntries(Object.entries(keys).map(([key, text]) => [key, Buffer.from(text).toString('base64')]));

/**
 * Renders `spec` for the Bundle shop/web. `given` stands for what the operator reads from the cluster.
 * Renders share what they cache only if they are given one `operator`.
 */
export function rendering(spec: object, given = {}) {
  const { signal = new AbortController().signal, seed = 'seed', capabilities = CAPABILITIES } = given;
  const { uid = 'uid', operator = newOperator(given.limits) } = given;
  return operator.render(
    { metadata: { name: 'web', namespace: 'shop', uid }, spec },
    {
      name: 'web',
      namespace: 'shop',
      inventory: { namespace: 'ops', name: 'web', nextRollout: 'install', adopts: false, ...given.inventory },
      signal,
      read: async ({ kind }) =>
        kind === 'Secret'
          ? { data: encoded(given.secret) }
          : { data: given.data, binaryData: given.binaryData },
      seed: async () => Buffer.from(seed),
      capabilities: async () => capabilities,
      get: () => Promise.reject(new Error('there is no cluster')),
      event: (event) => given.events?.push(event),
    },
  );
}

export const render = async (spec: object, given = {}) => (await rendering(spec, given)).objects;

export const failure = (rendering: Promise<unknown>): Promise<string> =>
  rendering.then(
    () => Promise.reject(new Error('it was not refused')),
    (error) => error.message,
  );

/** A git server for one test file, and a way to render a new repository on it. */
export async function gitFixture() {
  const server = await startGitServer();
  afterAll(() => server.close());
  let count = 0;
  const repository = (files: Files) => server.repository(`repo-${++count}`, files);
  async function renderFiles(files: Files, { path, renderer, secretName, patches, ...given } = {}) {
    const { url } = await repository(files);
    return render({ source: { git: { url, path, secretName } }, render: renderer, patches }, given);
  }
  return { server, repository, renderFiles };
}
