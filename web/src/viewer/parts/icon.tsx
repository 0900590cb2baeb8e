const PATHS = {
  logo: "M1.5 10.5h3l2-7 2.5 9 1.5-4h4",
  earlier: "M10 3.5 5.5 8l4.5 4.5",
  later: "m6 3.5 4.5 4.5L6 12.5",
  down: "m4.5 6.5 3.5 3.5 3.5-3.5",
  plus: "M8 3.5v9M3.5 8h9",
  minus: "M3.5 8h9",
  whole: "M2 4v8M14 4v8M4.5 8h7M6.5 6l-2 2 2 2M9.5 6l2 2-2 2",
  close: "m4 4 8 8M12 4l-8 8",
  side: "M2 3h12v10H2zM10 3v10",
  theme: "M13.5 9.5A5.7 5.7 0 0 1 6.5 2.5a5.7 5.7 0 1 0 7 7z",
  help: "M5.5 6a2.5 2.5 0 1 1 3.8 2.1C8.5 8.6 8 9 8 10M8 12.5v.1",
};

export const Icon = ({ name }: { name: keyof typeof PATHS }) => (
  <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
    <path d={PATHS[name]} />
  </svg>
);

interface IconButtonProps {
  icon: keyof typeof PATHS;
  label: string;
  shortcut: string;
  onClick(): void;
  disabled?: boolean;
}

/** It is never truly disabled, as it would then lose the focus. */
export const IconButton = ({ icon, label, shortcut, onClick, disabled }: IconButtonProps) => (
  <button
    class="icon-button"
    aria-label={label}
    title={`${label} (${shortcut})`}
    aria-disabled={disabled}
    onClick={() => onClick()}
  >
    <Icon name={icon} />
  </button>
);
