import type { Plane } from '../support/control-plane.js';
import { startProxy } from '../support/proxy.js';
import { helm, kubectl, ours, steps } from './contenders.js';
import { duration, table } from './format.js';
import { objectCount } from './measure.js';
import { stepName, timeRound, withFiveKinds, type Round } from './round.js';

/** One round, with each request held up for 80 ms by a proxy. */
export async function benchSlowLink(plane: Plane): Promise<string> {
  const size = Math.max(10, objectCount / 10);
  const proxy = await startProxy(plane);
  proxy.rule({ delayMs: 80 });
  const results: Round[] = [];
  for (const contender of [ours, kubectl, helm])
    results.push(
      await withFiveKinds(plane, size, (work) => timeRound(plane, (_, same) => contender(proxy, same), work)),
    );
  proxy.close();
  const rows = steps.map((step) => {
    const [own, ...peers] = results.map((round) => round[step]?.seconds ?? Infinity);
    const cells = [own, ...peers].map((seconds) => (Number.isFinite(seconds) ? duration(seconds) : ''));
    return [stepName(step, size), ...cells, `${(Math.min(...peers) / own).toFixed(1)}×`];
  });
  return table(['step', 'inventory', 'kubectl', 'Helm', 'against the faster peer'], rows);
}
