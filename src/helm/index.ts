export type { ChartContext, ChartOptions, RenderedChart } from './options.js';
export { renderChart } from './render-chart.js';
