import type { Manifest } from '../manifest/object.js';
import type { Context } from '../operator/index.js';

/** The part of an operator's `Context` that a chart is rendered with. */
export type ChartContext = Pick<
  Context,
  'name' | 'namespace' | 'inventory' | 'signal' | 'read' | 'get' | 'capabilities' | 'seed' | 'event'
>;

export interface ChartOptions {
  /** A folder or a `.tgz`, an `oci://` reference, a name in `repo`, or `REPO/NAME` as helm knows it. */
  chart: string;
  /** The URL of the repository that has `chart`. */
  repo?: string;
  /** A version or a range, for a chart that is downloaded. By default, the latest. */
  version?: string;
  /** Reach an `oci://` registry without TLS. */
  plainHttp?: boolean;
  /** `.Release.Name`. By default, the owner's name. */
  releaseName?: string;
  /** `.Release.Namespace`, and that of the objects that name none. By default, the owner's. */
  namespace?: string;
  /** Paths of values files, or `-` for stdin. A later one overrides an earlier one. */
  valuesFiles?: readonly string[];
  /** They override `valuesFiles`. */
  values?: unknown;
  /** As helm's `--set`. They override `values`. */
  set?: readonly string[];
  /** As helm's `--set-string`. */
  setString?: readonly string[];
  /** Values from Secrets among the above. They are masked in every message. */
  sensitive?: readonly string[];
  /** Let the chart's `lookup` read the cluster, with the owner's rights. On by default. */
  lookup?: boolean;
  /**
   * For a chart that you do not trust. helm then runs as for a Bundle: within limits, with none of this
   * process's environment or logins, and with no file outside the chart.
   */
  confined?: boolean;
}

/** What `render` returns. */
export interface RenderedChart {
  objects: Manifest[];
  /** A keyed hash of all that the objects were rendered from. */
  inputs: string;
  /** The values that came from Secrets, in each form that a message might quote. */
  sensitive: string[];
  namespace: string;
}
