// The filters for host, device, owner and operation.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { count } from "../../draw/units";
import { type Filter, go, NO_FILTERS, view } from "../state/address";
import { grouping, picture } from "../state/queries";
import { opened } from "../state/recording";
import { Icon } from "./icon";
import { isFiltered, Switch } from "./states";

interface Choice {
  value: string;
  name: string;
  note?: string | null;
}

function Menu({ filter, label, choices }: { filter: Filter; label: string; choices: Choice[] }) {
  const [search, setSearch] = useState("");
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => input.current?.focus(), []);
  const chosen = view.value[filter];
  const found = choices.filter(({ name, value }) => `${name} ${value}`.toLowerCase().includes(search.toLowerCase()));
  const toggle = (value: string) =>
    go({ [filter]: chosen.includes(value) ? chosen.filter((other) => other !== value) : [...chosen, value] });
  return (
    <div class="menu" role="group" aria-label={`${label} filter`} tabIndex={-1}>
      <input
        ref={input}
        type="text"
        placeholder="Search"
        aria-label="Search"
        value={search}
        onInput={({ currentTarget }) => setSearch(currentTarget.value)}
        onKeyDown={({ key }) => key === "Enter" && found[0] && toggle(found[0].value)}
      />
      <div class="choices">
        {found.map(({ value, name, note }) => (
          <label key={value}>
            <input type="checkbox" checked={chosen.includes(value)} onChange={() => toggle(value)} />
            <bdi title={name}>{name}</bdi>
            <bdi class="muted">{note}</bdi>
          </label>
        ))}
        {!found.length && <p class="muted">Nothing to choose.</p>}
      </div>
      {filter === "owner" && (
        <footer>
          <span class="muted">Group by</span>
          <Switch
            label="Group owners by"
            choices={[
              ["cgroup", "cgroup"],
              ["process", "process"],
            ]}
            value={grouping.value}
            onChoose={(by) => go({ by })}
          />
        </footer>
      )}
    </div>
  );
}

function Picker({ filter, label, known }: { filter: Filter; label: string; known: Choice[] }) {
  const [isOpen, setOpen] = useState(false);
  const opener = useRef<HTMLButtonElement>(null);
  const chosen = view.value[filter];
  // What a link chose may have no I/O in this period, and must still be there to turn off.
  const choices = [
    ...known,
    ...chosen.filter((value) => !known.some((choice) => choice.value === value)).map((value) => ({ value, name: value })),
  ];
  const names = choices.filter(({ value }) => chosen.includes(value)).map(({ name }) => name);
  const closeOnEscape = (event: KeyboardEvent) => {
    if (event.key !== "Escape" || !isOpen) return;
    event.preventDefault();
    opener.current?.focus();
    setOpen(false);
  };
  return (
    <div
      class="picker"
      onKeyDown={closeOnEscape}
      onFocusOut={({ currentTarget, relatedTarget }) => currentTarget.contains(relatedTarget as Node) || setOpen(false)}
    >
      <button ref={opener} class={names.length ? "set" : ""} aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        <span class="muted">{label}</span> <bdi>{names.length > 1 ? `${names.length} chosen` : (names[0] ?? "all")}</bdi>
        <Icon name="down" />
      </button>
      {isOpen && <Menu filter={filter} label={label} choices={choices} />}
    </div>
  );
}

export function Filters() {
  const { hosts, disks } = opened();
  const onHosts = disks.filter(({ host }) => !view.value.host.length || view.value.host.includes(host));
  const devices = new Map(
    onHosts.map(({ device, label }) => [device, { value: device, name: device, note: hosts.length > 1 ? null : label }]),
  );
  const { owners = [], ops = [] } = picture.latest.value ?? {};
  return (
    <div class="filters" role="search">
      <Picker filter="host" label="Host" known={hosts.map(({ name }) => ({ value: name, name }))} />
      <Picker filter="device" label="Device" known={[...devices.values()]} />
      <Picker filter="owner" label="Owner" known={owners.map(({ key, name, ios }) => ({ value: key, name, note: count(ios) }))} />
      <Picker filter="op" label="Operation" known={ops.map(({ name, ios }) => ({ value: name, name, note: count(ios) }))} />
      {isFiltered() && (
        <button class="link" onClick={() => go(NO_FILTERS)}>
          Clear
        </button>
      )}
    </div>
  );
}
