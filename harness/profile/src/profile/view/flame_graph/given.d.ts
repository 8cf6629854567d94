// What `script.js` is given by inferno's script, and by `mod.rs`.
declare function g_to_text(frame: Element): string;
declare const shortNames: Map<string, string>;
declare const hotWidth: number;
