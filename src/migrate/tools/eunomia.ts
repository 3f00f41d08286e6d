import { createHash } from 'node:crypto';
import { textAt } from '../../manifest/object.js';
import type { Forbidden } from '../intent.js';
import { scanKinds } from '../scan.js';
import { dropFinalizers } from '../retirement-steps.js';
import { recordNameOf, readCustomRecord, type RecordName, type RecordReader } from '../legacy-record.js';

export const GITOPS_CONFIG = { group: 'eunomia.kohls.io', kind: 'GitOpsConfig' };
export const EUNOMIA_OWNER = 'gitopsconfig.eunomia.kohls.io/owner';

export function ownerSelector({ namespace, name }: RecordName): string {
  const digest = createHash('md5').update(`${namespace} ${name}\n`).digest('hex');
  return `${EUNOMIA_OWNER}=own.${digest}.own`;
}

/** Eunomia lists its members nowhere, so they can be found after the GitOpsConfig is gone. */
export const eunomia: RecordReader = async (api, name, defaultNamespace) => {
  const place = recordNameOf(name, defaultNamespace);
  const config = await readCustomRecord(api, GITOPS_CONFIG, place);
  const records = config ? [config] : [];
  return {
    ...(await scanKinds(api, {
      selector: ownerSelector(place),
      namespaces: [place.namespace],
      everywhere: true,
    })),
    records,
    forbids: () => forbiddenBy(config?.object.spec),
    retirement: () =>
      records.flatMap((record) => [
        ...dropFinalizers(record, /eunomia/, 'or Eunomia deletes the objects with the GitOpsConfig'),
        { type: 'delete', objects: [record], why: 'only once it has no Eunomia finalizer' },
      ]),
  };
};

/** Eunomia prunes only in the mode `Apply`. With either mode `None` it neither writes nor deletes. */
function forbiddenBy(spec: unknown): Forbidden {
  const mode = (field: string, ...values: string[]): string | undefined => {
    const value = textAt(spec, field) ?? '';
    return values.includes(value) ? `the GitOpsConfig's ${field}: ${value}` : undefined;
  };
  const none = mode('resourceHandlingMode', 'None') ?? mode('resourceDeletionMode', 'None');
  return {
    prune: none ?? mode('resourceHandlingMode', 'Create', 'Patch', 'Replace'),
    delete: none ?? mode('resourceDeletionMode', 'Retain'),
    update: mode('resourceHandlingMode', 'Create', 'None'),
  };
}
