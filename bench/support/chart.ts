import { short } from './numbers.js';

const [WIDTH, LEFT, LONGEST, TOP, ROW] = [720, 210, 440, 48, 32];

/** An SVG of horizontal bars from zero, with ours in colour. */
export function barChart(title, bars) {
  const entries = Object.entries(bars);
  const most = Math.max(...Object.values(bars));
  const rows = entries.flatMap(([label, value], index) => {
    const [y, length] = [TOP + index * ROW, Math.round((LONGEST * value) / most)];
    const fill = label.startsWith('WebhookSet') ? '#2563eb' : '#9ca3af';
    return [
      `<text x="${LEFT - 10}" y="${y + 16}" text-anchor="end">${label}</text>`,
      `<rect x="${LEFT}" y="${y}" width="${length}" height="22" fill="${fill}"/>`,
      `<text x="${LEFT + length + 8}" y="${y + 16}">${short(value)}</text>`,
    ];
  });
  const size = `width="${WIDTH}" height="${TOP + entries.length * ROW + 8}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} role="img" font-family="sans-serif" font-size="13">`,
    `<title>${title}</title>`,
    `<rect ${size} fill="#fff"/>`,
    `<text x="16" y="28" font-size="15" font-weight="bold">${title}</text>`,
    ...rows,
    '</svg>\n',
  ].join('\n');
}
