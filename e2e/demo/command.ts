import { namespaceObject } from '../support/objects.js';
import type { Stage } from './stage.js';

export async function commandScene({ plane, say, inventory, kubectl }: Stage) {
  say('Apply a small shop. Each object goes into the ledger with its UID.');
  await inventory('apply web -n shop --create-namespace -f examples/shop');
  await inventory('list web -n shop');

  say('Apply it again. Nothing has changed, so nothing is written.');
  await inventory('apply web -n shop -f examples/shop');

  say('Someone scales a Deployment and deletes a Service. The ledger shows both, with no manifest at hand.');
  await kubectl('scale deployment api -n shop --replicas 5');
  await kubectl('delete service api -n shop');
  await inventory('list web -n shop --check', 1);

  say('The next apply repairs them.');
  await inventory('apply web -n shop -f examples/shop');

  say('Someone replaces the ConfigMap "cache" with their own.');
  await kubectl('delete configmap cache -n shop');
  await kubectl('create configmap cache -n shop --from-literal owner=someone-else');

  say('Drop the cache from the set. It is pruned, all but the ConfigMap that is no longer ours.');
  await inventory('apply web -n shop -f examples/shop/api.yaml');

  say('Delete needs only the ledger.');
  await inventory('delete web -n shop');
  await kubectl('get deployments,services,secrets,configmaps -n shop');

  await plane.admin.delete(namespaceObject('shop'));
}
