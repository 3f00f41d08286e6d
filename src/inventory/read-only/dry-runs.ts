import type { Client, DryRuns } from '../../kube/client.js';
import { ApiError, isRefusal } from '../../kube/errors.js';
import type { Ref, Stored } from '../../kube/resource.js';
import { FIELD_MANAGER } from '../../kube/write.js';
import { DIGEST_MARK } from '../../manifest/annotations.js';
import { apiVersionOf, isSecret } from '../../manifest/identity.js';
import { isJsonObject, itemsAt, omit, valueAt, type JsonObject } from '../../manifest/object.js';
import { isCustom } from '../health/custom/custom.js';
import { isOurApply } from '../member/fingerprint.js';
import { holdsValues } from '../member/wanted.js';
import { fieldsOwnedBy } from '../merge/field-set.js';
import { withoutFilledIn } from '../merge/filled-in.js';
import { mergeLocally, withManifest } from '../merge/local-apply.js';
import { oncePerRun } from '../merge/once-per-run.js';
import { asStored } from './as-stored.js';

/** Works out what the server's dry runs would answer, from reads alone. */
export function localDryRuns(client: Client): DryRuns {
  const compared = async (
    ref: Ref,
    live: Stored,
    merged: unknown,
    isOurs: boolean = true,
  ): Promise<Stored> => {
    const { annotations, managedFields = [] } = live.metadata;
    // Values may change under a Secret's `stringData` with no change of manager.
    const isReapplied =
      isOurs &&
      !holdsValues(ref) &&
      valueAt(merged, 'metadata', 'annotations', DIGEST_MARK) === annotations?.[DIGEST_MARK];
    return asStored(ref, merged, {
      live,
      written: withoutFilledIn(ref, live, await publishedSchema(client, ref)),
      owned: fieldsOwnedBy(ref, managedFields),
      settled: isReapplied ? fieldsOwnedBy(ref, managedFields.filter(isOurApply)) : undefined,
    }) as Stored;
  };
  const read = async (ref: Ref, body: object): Promise<Stored | undefined> => {
    const version = valueAt(body, 'metadata', 'resourceVersion');
    if (version === undefined) return undefined;
    const live = await client.reader.get(ref, 'whole');
    if (live?.metadata.resourceVersion === version) return live;
    throw new ApiError(409, { message: 'it changed after it was read' });
  };
  return {
    create: (ref, body) => Promise.resolve(withData(ref, body) as Stored),
    async apply(ref, body, manager) {
      const [live, fields] = [await read(ref, body), withData(ref, body)];
      if (!live) return fields as Stored;
      if (manager === FIELD_MANAGER) return compared(ref, live, mergeLocally(ref, live, fields, [], []));
      // A patch is tried under a manager that has no fields, and so drops none.
      return compared(
        ref,
        live,
        withManifest(live, fields, fieldsOwnedBy(ref, live.metadata.managedFields ?? [])),
        false,
      );
    },
    async patch(ref, patch) {
      const live = await read(ref, patch);
      return live ? compared(ref, live, withData(ref, patched(live, patch) as object)) : (patch as Stored);
    },
  };
}

/** The server moves a Secret's `stringData` into its `data`. */
function withData(ref: Ref, body: object): JsonObject {
  const { stringData, ...rest } = body as JsonObject;
  if (!isSecret(ref) || !isJsonObject(stringData)) return body as JsonObject;
  const encoded = Object.entries(stringData).map(
    ([key, text]) => [key, Buffer.from(String(text)).toString('base64')] as const,
  );
  return { ...rest, data: { ...omit(rest.data, []), ...Object.fromEntries(encoded) } };
}

function patched(value: unknown, patch: unknown): unknown {
  if (!isJsonObject(patch)) return patch ?? undefined;
  const changed = Object.entries(patch).map(
    ([key, child]) => [key, patched(valueAt(value, key), child)] as const,
  );
  return omit({ ...omit(value, []), ...Object.fromEntries(changed) }, []);
}

const documents = oncePerRun<unknown>();

/** A custom kind's schema, with its defaults. Unlike its CRD, anyone may read this. */
async function publishedSchema(client: Client, ref: Ref): Promise<unknown> {
  if (!isCustom(ref)) return undefined;
  const path = `/openapi/v3/apis/${apiVersionOf(ref)}`;
  const document = await documents(client, path, () =>
    client.request({ method: 'GET', path }).catch((error: unknown) => {
      if (!isRefusal(error)) throw error;
    }),
  );
  return Object.values(omit(valueAt(document, 'components', 'schemas'), [])).find((schema) =>
    itemsAt(schema, 'x-kubernetes-group-version-kind').some((type) => valueAt(type, 'kind') === ref.kind),
  );
}
