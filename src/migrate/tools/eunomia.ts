import { createHash } from 'node:crypto';
import { scan } from '../scan.js';
import { dropFinalizers } from '../steps.js';
import { placeOf, readCustomRecord, type Place, type Tool } from '../tool.js';

export function ownerSelector({ namespace, name }: Place): string {
  const digest = createHash('md5').update(`${namespace} ${name}\n`).digest('hex');
  return `gitopsconfig.eunomia.kohls.io/owner=own.${digest}.own`;
}

/** Eunomia lists its members nowhere, so they can be found after the GitOpsConfig is gone. */
export const eunomia: Tool = async (api, name, defaultNamespace) => {
  const place = placeOf(name, defaultNamespace);
  const config = await readCustomRecord(api, { group: 'eunomia.kohls.io', kind: 'GitOpsConfig' }, place);
  const records = config ? [config] : [];
  return {
    ...(await scan(api, { selector: ownerSelector(place), namespaces: [place.namespace], everywhere: true })),
    records,
    retirement: () =>
      records.flatMap((record) => [
        ...dropFinalizers(record, /eunomia/, 'or Eunomia deletes the objects with the GitOpsConfig'),
        { type: 'delete', objects: [record], why: 'only once it has no Eunomia finalizer' },
      ]),
  };
};
