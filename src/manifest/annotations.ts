const PREFIX = 'kube-inventory.dev/';

/** The marks, which the inventory writes. */
export const OWNER_MARK = `${PREFIX}owner`;
export const DIGEST_MARK = `${PREFIX}digest`;
/** Written only to change the resourceVersion of an object that a DELETE may still be on its way to. */
export const REVIVED_MARK = `${PREFIX}revived`;
/** On a claim or volume that was left in place of being deleted: the inventory that left it. */
export const KEPT_MARK = `${PREFIX}kept-by`;
export const MARKS: readonly string[] = [OWNER_MARK, DIGEST_MARK, REVIVED_MARK, KEPT_MARK];
/** A shared object has these too. They change when a holder comes or goes, which is no news to the others. */
export const HOLDERS_MARK = `${PREFIX}holders`;
export const FINGERPRINT_MARK = `${PREFIX}fingerprint`;
export const SHARED_MARKS: readonly string[] = [HOLDERS_MARK, FINGERPRINT_MARK];
/** A patched object has one mark for each inventory that patches it. */
export const PATCH_MARK_PREFIX = `${PREFIX}patch-`;

export const isMark = (key: string): boolean =>
  MARKS.includes(key) || SHARED_MARKS.includes(key) || key.startsWith(PATCH_MARK_PREFIX);

/** The annotations that users set. */
export const KEEP = `${PREFIX}keep`;
export const SHARED = `${PREFIX}shared`;
export const PATCH = `${PREFIX}patch`;
export const ONCE = `${PREFIX}once`;
export const RECREATE = `${PREFIX}recreate`;
export const IGNORE_FIELDS = `${PREFIX}ignore-fields`;
export const CREATE_ONLY = `${PREFIX}create-only`;
export const WAVE = `${PREFIX}wave`;
export const DEPENDS_ON = `${PREFIX}depends-on`;
export const HOOK = `${PREFIX}hook`;
export const READY_WHEN = `${PREFIX}ready-when`;
export const FAILED_WHEN = `${PREFIX}failed-when`;

/** Client-side apply's copy of the manifest. On a Secret it holds the values. */
export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

export const HELM_HOOK = 'helm.sh/hook';
export const ARGO_HOOK = 'argocd.argoproj.io/hook';
/** Where an object has several, the first of these counts. */
export const HOOK_ANNOTATIONS = [HOOK, ARGO_HOOK, HELM_HOOK];

/** For a member that is not ours alone. */
export type Role = 'shared' | 'patch';

export function roleOf(annotations: Record<string, string> | undefined): Role | undefined {
  if (annotations?.[PATCH] === 'true') return 'patch';
  return annotations?.[SHARED] === 'true' ? 'shared' : undefined;
}
