import { once } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import PQueue from 'p-queue';
import { setOrigin } from '../../manifest/origin.js';
import type { Manifest } from '../../manifest/object.js';
import { MIB, OversizedError } from '../limits.js';
import type { RenderBounds } from '../workspace.js';
import { RenderBudget } from './budget.js';
import { runParseJob, type ParsedText, type ParseJob } from './parse-job.js';
import type { YamlDialect } from './yaml-dialects.js';

/** A text of this length parses in about the time that a thread takes to start. */
const LONGEST_ON_EVENT_LOOP = 256 * 1024;
/** Each thread may take as much memory as a renderer. */
const threads = new PQueue({ concurrency: 2 });

/** Parses the texts of one render against one budget, and holds up no other Bundle meanwhile. */
export class BoundedParser {
  readonly budget: RenderBudget;

  constructor(private readonly bounds: RenderBounds) {
    this.budget = new RenderBudget(bounds.limits);
  }

  async manifests(text: string, source: string): Promise<Manifest[]> {
    const { values, origins } = await this.parse(text, source, 'manifests');
    this.budget.count(values.length);
    const manifests = values as Manifest[];
    // Origins are kept beside the objects, so they are lost when a thread's result is copied.
    manifests.forEach((manifest, index) => setOrigin(manifest, origins[index] ?? source));
    return manifests;
  }

  /** The documents that are not empty. */
  async documents(text: string, source: string, dialect: YamlDialect): Promise<unknown[]> {
    return (await this.parse(text, source, dialect)).values;
  }

  private async parse(text: string, source: string, format: ParseJob['format']): Promise<ParsedText> {
    const { limits, signal, trusted } = this.bounds;
    const job = { text, source, format, limits };
    await nextTurn();
    signal.throwIfAborted();
    this.budget.checkDensity(text, source);
    const parsed =
      trusted || text.length <= LONGEST_ON_EVENT_LOOP
        ? runParseJob(job)
        : await threads.add(() => parseInThread(job, signal), { signal });
    this.budget.spend(parsed.bytes);
    return parsed;
  }
}

async function parseInThread(job: ParseJob, signal: AbortSignal): Promise<ParsedText> {
  const { PARSE_WORKER_URL } = await import('./parse-worker.js');
  const resourceLimits = { maxOldGenerationSizeMb: job.limits.memoryBytes / MIB };
  const worker = new Worker(new URL(PARSE_WORKER_URL), { resourceLimits });
  try {
    worker.postMessage(job);
    return ((await once(worker, 'message', { signal })) as [ParsedText])[0];
  } catch (error) {
    signal.throwIfAborted();
    // An error loses its class on the way from a thread, and keeps its name and code.
    const { name, code, message } = error as NodeJS.ErrnoException;
    if (name === 'InputError') throw new OversizedError(message);
    if (code === 'ERR_WORKER_OUT_OF_MEMORY') throw new OversizedError(`${job.source} is too large to parse`);
    throw error;
  } finally {
    // The thread may still fail after an abort, and an `error` event with no listener would end the process.
    await worker.on('error', () => undefined).terminate();
  }
}
