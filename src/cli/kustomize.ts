import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { valueAt } from '../manifest/object.js';
import { MAX_INPUT_BYTES } from '../manifest/parse.js';
import { printableLines, stderr } from './print/terminal.js';

const BUILDERS = [
  ['kustomize', 'build'],
  ['kubectl', 'kustomize'],
] as const;

/** The manifests of a kustomization, from the first of `kustomize` and `kubectl` that is installed. */
export async function buildKustomization(folder: string): Promise<string> {
  for (const [program, verb] of BUILDERS) {
    try {
      const built = await promisify(execFile)(program, [verb, '--', folder], { maxBuffer: MAX_INPUT_BYTES });
      stderr.write(printableLines(built.stderr));
      return built.stdout;
    } catch (error) {
      const [code, said] = [valueAt(error, 'code'), valueAt(error, 'stderr')];
      if (code === 'ENOENT') continue;
      const cause =
        code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER'
          ? `its output is larger than the limit of ${MAX_INPUT_BYTES / 2 ** 20} MiB`
          : String(said).replace(/^error: /gim, '') || String(code ?? valueAt(error, 'signal'));
      throw new Error(`${program} ${verb} failed: ${cause}`);
    }
  }
  throw new Error('-k needs kustomize or kubectl on PATH');
}
