import { LRUCache } from 'lru-cache';
import { InputError } from '../index.js';
import { checksum } from './checksum.js';
import type { BundleContext } from './context.js';
import { MIB, OversizedError, RENDER_LIMITS, type RenderLimits } from './limits.js';
import { roughSize } from './parse/budget.js';
import { chooseRenderer } from './renderers/choose.js';
import type { RendererOutput } from './renderers/renderer.js';
import { CommitCache } from './sources/commit-cache.js';
import { resolveSource } from './sources/resolve.js';
import type { Bundle } from './spec.js';
import { inWorkspace } from './workspace.js';

export interface RenderedBundle extends RendererOutput {
  revision: string;
}

/** A Bundle's last render, and a checksum of its source and options. */
type LastRender = { key: string } & ({ output: RendererOutput } | { refusal: OversizedError });

/** Fetches and renders Bundles. A render leaves no file and no process behind, however it ends. */
export class BundleRenderer {
  private readonly commits = new CommitCache();
  /** By the Bundle's UID. */
  private readonly lastRenders = new LRUCache<string, LastRender>({
    maxSize: 64 * MIB,
    sizeCalculation: (last) => 1024 + ('output' in last ? roughSize(last.output) : 0),
  });

  constructor(private readonly limits: RenderLimits = RENDER_LIMITS) {}

  async render(bundle: Bundle, context: BundleContext): Promise<RenderedBundle> {
    const { uid } = bundle.metadata;
    const bounds = { signal: context.signal, limits: this.limits };
    const source = await resolveSource(bundle.spec, context, this.commits, bounds);
    const renderer = await chooseRenderer(bundle, context);
    const { revision } = source;

    const key = checksum([source.key, renderer.key]);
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
        return output;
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
    this.commits.clear();
  }
}
