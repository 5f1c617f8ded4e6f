export const STYLE = `
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --line: #e1e4ea; --ink: #1b2230; --quiet: #5d6778;
  --good: #14744a; --warn: #9a5b00; --bad: #b42318; --accepted: #2563c9; --loaded: #0f9b8a; --backlog: #c77700; }
@media (prefers-color-scheme: dark) {
  :root { --page: #12151b; --card: #1b2029; --line: #2d3441; --ink: #e6e9ef; --quiet: #9aa4b5;
    --good: #58c78f; --warn: #e9ad4c; --bad: #f2877d; --accepted: #6da2f7; --loaded: #3fc9b8; --backlog: #e9ad4c; }
}
* { box-sizing: border-box; }
body { margin: 0 auto; padding: 20px 24px; max-width: 1180px; background: var(--page); color: var(--ink);
  font: 14px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums; }
header, main, .pair, .plots, dl { display: grid; gap: 14px; grid-template-columns: minmax(0, 1fr); }
header { display: flex; flex-wrap: wrap; align-items: baseline; margin-bottom: 14px; }
header p { margin-left: auto; }
h1 { font-size: 20px; } h2 { font-size: 14px; margin-bottom: 8px; }
h1, h2, p, dl, dd { margin-top: 0; } h1, p, dl, dd { margin-bottom: 0; }
section, dl div { background: var(--card); border: 1px solid var(--line); border-radius: 8px; padding: 12px 16px; }
dl { grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); }
dd { margin-left: 0; font-size: 22px; font-weight: 600; }
.pair { grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)); }
.quiet, dt, th { color: var(--quiet); font-weight: 400; }
.good { color: var(--good); } .warn { color: var(--warn); } .bad { color: var(--bad); }
.state { font-weight: 600; white-space: nowrap; } .state::before { content: "● "; }
.problem { border-left: 4px solid var(--bad); overflow-wrap: anywhere; } .problem h2 { margin-bottom: 2px; }
.problem p { white-space: pre-line; }
.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: 4px 14px 4px 0; text-align: left; white-space: nowrap; } th:last-child, td:last-child { padding-right: 0; }
td { border-top: 1px solid var(--line); } .number { text-align: right; } .number + .text { padding-left: 18px; }
.plots { grid-template-columns: repeat(auto-fit, minmax(min(300px, 100%), 1fr)); }
.accepted { color: var(--accepted); } .loaded { color: var(--loaded); } .backlog { color: var(--backlog); }
svg { display: block; width: 100%; } svg text { fill: var(--quiet); font-size: 11px; } svg line { stroke: var(--line); }
.solid, .shade { fill: currentColor; } .shade { fill-opacity: .14; }
.edge { fill: none; stroke: currentColor; stroke-width: 1.5; stroke-linejoin: round; }
`;
