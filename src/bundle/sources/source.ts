import type { Checkout, Workspace } from '../workspace.js';

/** One version of a Bundle's source. Resolving it is cheap: nothing is downloaded or written until `checkOut`. */
export interface ResolvedSource {
  /** For `status.revision`. */
  revision: string;
  /** Changes whenever `checkOut` would give something else. */
  key: string;
  checkOut(workspace: Workspace): Promise<Checkout>;
}
