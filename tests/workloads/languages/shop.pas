program shop;

function price(count: longint): longint;
begin
  price := 3 * count
end;

begin
  halt(price(0))
end.
