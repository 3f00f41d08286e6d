import type { Manifest } from '../../index.js';
import type { Checkout, Workspace } from '../../sandbox/workspace.js';

/** What a renderer makes of a source. */
export interface RendererOutput {
  objects: Manifest[];
  /** Names everything that the objects were made from. Only for a renderer whose output may be random. */
  inputs?: string;
  /** Values from Secrets, which no message may quote. */
  sensitive?: string[];
}

export interface SourceRenderer {
  /** Changes with the options, what they refer to in the cluster, and the program that renders. */
  key: string;
  /** It reads the cluster as it renders, so the same key and source may give other objects. */
  readsCluster?: boolean;
  render(checkout: Checkout, workspace: Workspace): Promise<RendererOutput>;
}
