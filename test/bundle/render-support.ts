import { afterAll } from 'vitest';
import { startGitServer, type Files } from '../../e2e/support/git-server.js';
import { renderBundle } from '../../src/bundle/render.js';
import { LIMITS } from '../../src/bundle/sources/workspace.js';

export const configMap = (name: string) => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`;
export const names = async (objects: ReturnType<typeof render>) =>
  (await objects).map(({ metadata }) => metadata.name);

/** Renders `spec` for the Bundle shop/web. `given` stands for what the operator reads from the cluster. */
export function render(spec: object, given = {}) {
  const { signal = new AbortController().signal, secret = {}, seed = 'seed', limits, ...map } = given;
  return renderBundle(
    { metadata: { name: 'web', namespace: 'shop' }, spec },
    {
      signal,
      readConfigMap: async () => map,
      readSecret: async () =>
        Object.fromEntries(Object.entries(secret).map(([key, text]) => [key, Buffer.from(text)])),
      seed: async () => Buffer.from(seed),
    },
    { ...LIMITS, ...limits },
  );
}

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
  async function renderFiles(files: Files, { path, renderer, ...given } = {}) {
    const { url } = await repository(files);
    return render({ source: { git: { url, path } }, render: renderer }, given);
  }
  return { server, repository, renderFiles };
}
