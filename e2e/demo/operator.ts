import { startGitServer } from '../support/git-server.js';
import { configMap, manifestFile, namespaceObject, service, toYaml } from '../support/objects.js';
import { bundle, installOperator, reaches, startOperator, tenant } from '../support/operator.js';
import type { Stage } from './stage.js';

export async function operatorScene({ plane, say, inventory, kubectl }: Stage) {
  // Its account could act as any other, which is nothing to leave in a cluster that someone uses.
  if (process.env.E2E_KUBECONFIG) return say('The operator is shown on a throwaway control plane only.');
  const { admin } = plane;
  const operator = await startOperator(await installOperator(plane));
  const git = await startGitServer();
  try {
    const ns = await tenant(plane);
    const repository = await git.repository('shop', {
      'shop.yaml': toYaml([configMap('settings'), service('api')]),
    });
    const web = bundle('web', ns, { git: { url: repository.url, ref: 'main' } }, { interval: '2s' });

    say('The operator is running. A Bundle has it apply a git repository.');
    await kubectl(['apply', '-f', manifestFile([web])]);
    const { status } = await reaches(admin, web, 'Applied');
    await kubectl(`get bundles -n ${ns}`);
    await inventory(`list ${status.inventory.name} -n ${status.inventory.namespace}`);

    say('Someone deletes the branch. The Bundle says so, and nothing is pruned.');
    await repository.deleteBranch('main');
    await reaches(admin, web, 'RenderFailed');
    await kubectl(`get bundles -n ${ns}`);
    await kubectl(`get configmap/settings service/api -n ${ns}`);

    say('The Bundle can still be deleted, members and all: that takes the ledger, not the repository.');
    await kubectl(`delete bundle web -n ${ns} --timeout 60s`);
    await kubectl(`get configmap/settings service/api -n ${ns}`, 1);
    await admin.delete(namespaceObject(ns));
  } finally {
    await operator.stop();
    await git.close();
  }
}
