import type { Access } from '../../support/access.js';
import type { Json } from '../../support/admin.js';
import { toYaml } from '../../support/objects.js';
import { scratch, succeed } from '../../support/process.js';
import { helmProgram } from '../../support/tools.js';

/** A real Helm in one namespace, for the release `shop`. */
export function helmIn(access: Access, major: 3 | 4, ns: string, env: Record<string, string> = {}) {
  const program = helmProgram(major);
  const home = scratch();
  const folders = { HELM_CACHE_HOME: home, HELM_CONFIG_HOME: home, HELM_DATA_HOME: home };
  const helm = (...args: string[]) =>
    access.run(program, [...args, '-n', ns], { env: { ...folders, ...env } });
  const chart = (objects: Json[], files: Record<string, string> = {}) =>
    scratch({
      'Chart.yaml': 'apiVersion: v2\nname: shop\nversion: 1.0.0\n',
      'templates/all.yaml': toYaml(objects),
      ...files,
    });
  return {
    helm,
    chart,
    upgrade: (objects: Json[]) => helm('upgrade', '--install', 'shop', chart(objects)),
    releases: async () => (await succeed(helm('list', '-o', 'json'))).json,
  };
}
