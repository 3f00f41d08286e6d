import { LRUCache } from 'lru-cache';
import { InputError } from '../index.js';
import { warnOfHelmRelease } from '../helm/old-release.js';
import type { Context } from '../operator/index.js';
import { checksum } from '../sandbox/checksum.js';
import { MIB, OversizedError, RENDER_LIMITS, type RenderLimits } from '../sandbox/limits.js';
import { roughSize } from '../sandbox/parse/budget.js';
import { inWorkspace } from '../sandbox/workspace.js';
import { chooseRenderer } from './renderers/choose.js';
import { applyPatches } from './renderers/patches.js';
import type { RendererOutput } from './renderers/renderer.js';
import { ChartStore } from './sources/chart/store.js';
import { DownloadCache } from './sources/download-cache.js';
import { resolveSource } from './sources/resolve.js';
import { helmOptionsOf, releaseOf, type Bundle } from './spec.js';

export interface RenderedBundle extends RendererOutput {
  revision: string;
  /** For the objects that name none, if it is not the Bundle's. */
  namespace?: string;
}

/** A Bundle's last render, and a checksum of its source and options. */
type LastRender = { key: string } & ({ output: RendererOutput } | { refusal: OversizedError });

/** Fetches and renders Bundles. A render leaves no file and no process behind, however it ends. */
export class BundleRenderer {
  private readonly downloads = new DownloadCache();
  private readonly charts = new ChartStore(this.downloads);
  /** By the Bundle's UID. */
  private readonly lastRenders = new LRUCache<string, LastRender>({
    maxSize: 64 * MIB,
    sizeCalculation: (last) => 1024 + ('output' in last ? roughSize(last.output) : 0),
  });

  constructor(private readonly limits: RenderLimits = RENDER_LIMITS) {}

  async render(bundle: Bundle, context: Context): Promise<RenderedBundle> {
    const rendered = await this.renderSource(bundle, context);
    const release = releaseOf(bundle);
    if (bundle.spec.adopt && helmOptionsOf(bundle)) await warnOfHelmRelease(context, release);
    return release.namespace === bundle.metadata.namespace
      ? rendered
      : { ...rendered, namespace: release.namespace };
  }

  private async renderSource(bundle: Bundle, context: Context): Promise<RenderedBundle> {
    const { uid } = bundle.metadata;
    const { patches = [] } = bundle.spec;
    const bounds = { signal: context.signal, limits: this.limits };
    const source = await resolveSource(
      bundle.spec,
      context,
      { downloads: this.downloads, charts: this.charts },
      bounds,
    );
    const renderer = await chooseRenderer(bundle, source, context);
    const { revision } = source;

    const key = checksum([source.key, renderer.key, JSON.stringify(patches)]);
    const last = this.lastRenders.get(uid);
    if (last?.key === key) {
      if ('refusal' in last) throw last.refusal;
      if (!renderer.readsCluster) return { ...last.output, revision };
    }

    try {
      const fresh = await inWorkspace(bounds, async (workspace) => {
        const checkout = await source.checkOut(workspace);
        const output = await renderer.render(checkout, workspace);
        if (output.objects.length === 0) throw new InputError(`no manifests found in ${checkout.label}`);
        return patches.length > 0
          ? { ...output, objects: await applyPatches(output, patches, workspace) }
          : output;
      });
      // The earlier objects hold the random values that were applied, so a repair restores those.
      const unchanged = last && 'output' in last && fresh.inputs && last.output.inputs === fresh.inputs;
      const output = unchanged ? last.output : fresh;
      this.lastRenders.set(uid, { key, output });
      return { ...output, revision };
    } catch (error) {
      if (error instanceof OversizedError) this.lastRenders.set(uid, { key, refusal: error });
      throw error;
    }
  }

  forget(uid: string): void {
    this.lastRenders.delete(uid);
  }

  close(): void {
    this.downloads.clear();
  }
}
