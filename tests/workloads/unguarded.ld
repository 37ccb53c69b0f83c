/* Drops the note that turns branch target identification on, as Debian 12's start files have no landing pads. */
SECTIONS { /DISCARD/ : { *(.note.gnu.property) } } INSERT BEFORE .text;
