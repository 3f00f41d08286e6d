export interface RemoteRef {
  /** The branch or tag. Absent if the Bundle names a commit. */
  name?: string;
  /** What to fetch. For an annotated tag that is the tag object, as a server need not offer its commit. */
  id: string;
  commit: string;
}

/** Where git looks for a short name, in its own order: a tag wins over a branch. */
const PREFIXES = ['', 'refs/', 'refs/tags/', 'refs/heads/', 'refs/remotes/'];

/** Finds, in the output of `git ls-remote --symref`, what `git fetch` would take `ref` to mean. */
export function pickRef(output: string, ref: string): RemoteRef | undefined {
  const ids = new Map(
    Array.from(output.matchAll(/^([\da-f]{40}|[\da-f]{64})\t(.+)$/gm), ([, id, name]) => [name, id]),
  );
  const defaultBranch = /^ref: refs\/heads\/(.{1,255})\tHEAD$/m.exec(output)?.[1];
  for (const prefix of PREFIXES) {
    const id = ids.get(prefix + ref);
    const name = ref === 'HEAD' ? (defaultBranch ?? ref) : ref;
    if (id) return { name, id, commit: ids.get(`${prefix}${ref}^{}`) ?? id };
  }
  return undefined;
}
