procedure Shop is
   function Price return Integer is (3);
   Total : Integer := Price with Volatile;
begin
   null;
end Shop;
