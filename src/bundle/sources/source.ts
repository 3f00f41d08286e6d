import type { Download } from '../../helm/dependencies.js';
import type { Checkout, Workspace } from '../../sandbox/workspace.js';
import type { Keys } from '../keys.js';

/** The Secret that a source's `secretName` names. */
export interface SourceSecret {
  name: string;
  data: Keys;
}

/** One version of a Bundle's source. Resolving it again is cheap: nothing is unpacked until `checkOut`. */
export interface SourceFiles {
  /** For `status.revision`. */
  revision: string;
  /** Changes whenever `checkOut` would give something else. */
  key: string;
  checkOut(workspace: Workspace): Promise<Checkout>;
}

export interface ResolvedSource extends SourceFiles {
  /** For the dependencies that a chart in it lacks. */
  download: Download;
}
