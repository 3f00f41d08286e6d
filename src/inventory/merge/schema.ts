import type { Client } from '../../kube/client.js';
import { hasCode } from '../../kube/errors.js';
import { CRDS, refTo, type Endpoint } from '../../kube/resource.js';
import { valueAt } from '../../manifest/object.js';
import { oncePerRun } from './once-per-run.js';

const cached = oncePerRun<unknown>();

/** A custom kind's OpenAPI schema. Undefined for a built-in kind, and for a caller who may not read CRDs. */
export async function readSchema(client: Client, { group, version, plural }: Endpoint): Promise<unknown> {
  if (!group.includes('.')) return undefined;
  const name = `${plural}.${group}`;
  return cached(client, `${name}/${version}`, async () => {
    const crd = await client.reader.get(refTo(CRDS, '', name), 'whole').catch((error: unknown) => {
      if (!hasCode(error, 403)) throw error;
    });
    const served = [valueAt(crd, 'spec', 'versions')]
      .flat()
      .find((each) => valueAt(each, 'name') === version);
    return valueAt(served, 'schema', 'openAPIV3Schema');
  });
}
