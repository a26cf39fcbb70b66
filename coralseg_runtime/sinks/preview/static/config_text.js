// Words zones and lines as the config file has them.

// What the config file refuses in a name.
const NOT_IN_A_NAME = /^\.|[/\\+#:=]|(?! )[\p{C}\p{Z}]/u, MOST_NAME_BYTES = 100;

export function faultOfName(name) {
  if (NOT_IN_A_NAME.test(name)) return "Use a plain name, without / \\ + # : = or a leading dot.";
  if (new Blob([name]).size > MOST_NAME_BYTES) return "Use a shorter name.";
  return name ? "" : "Give it a name.";
}

// Bare only if YAML cannot take it for a number, a date, a truth value or syntax.
function yamlText(text) {
  if (/^[a-z][\w-]*$/i.test(text) && !/^(y|n|yes|no|on|off|true|false|null)$/i.test(text)) return text;
  // JSON's strings are YAML's, but for characters that YAML forbids or takes for a line break.
  return JSON.stringify(text).replace(
    /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g,
    character => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

function yaml(value) {
  if (Array.isArray(value)) return `[${value.map(yaml).join(", ")}]`;
  return typeof value === "string" ? yamlText(value) : String(value);
}

// All of a camera's `zones` or `lines`, since its own take the place of any that it inherited.
export function configBlock(key, entries, indent) {
  const lines = entries.map(({name, ...settings}) => {
    const given = Object.entries(settings).filter(([, value]) => value != null);
    return `  ${yamlText(name)}: {${given.map(([setting, value]) => `${setting}: ${yaml(value)}`).join(", ")}}`;
  });
  return [`${key}:`, ...lines].map(line => `${indent}${line}\n`).join("");
}
