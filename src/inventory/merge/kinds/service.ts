import type { Stored } from '../../../kube/resource.js';
import { itemsAt, textAt, valueAt, type JsonObject, type Manifest } from '../../../manifest/object.js';
import { isOurApply } from '../../member/fingerprint.js';

/** Whether a Service is headless only because an earlier manifest of ours said so. */
export const staysHeadless = (stored: Stored, manifest: JsonObject): boolean =>
  textAt(stored, 'spec', 'clusterIP') === 'None' &&
  !textAt(manifest, 'spec', 'clusterIP') &&
  textAt(manifest, 'spec', 'type') !== 'ExternalName' &&
  valueAt(manifest, 'spec', 'clusterIPs') === undefined &&
  !stored.metadata.managedFields?.some(
    (entry) => !isOurApply(entry) && valueAt(entry.fieldsV1, 'f:spec', 'f:clusterIP'),
  );

/** A Service's manifest without the ports and addresses that the live one holds, and that its deletion frees. */
export function withoutHeldAddresses(manifest: Manifest, live: Stored): Manifest {
  const held = new Set([
    ...itemsAt(live, 'spec', 'ports').map((port) => valueAt(port, 'nodePort')),
    ...itemsAt(live, 'spec', 'clusterIPs').filter((address) => address !== 'None'),
    valueAt(live, 'spec', 'healthCheckNodePort'),
  ]);
  const free = (object: unknown, ...fields: string[]): object =>
    Object.fromEntries(
      Object.entries(object ?? {}).filter(
        ([field, value]) => !fields.includes(field) || ![value].flat().some((one) => held.has(one)),
      ),
    );
  const ports = itemsAt(manifest, 'spec', 'ports').map((port) => free(port, 'nodePort'));
  return {
    ...manifest,
    spec: { ...free(manifest.spec, 'clusterIP', 'clusterIPs', 'healthCheckNodePort'), ports },
  };
}
