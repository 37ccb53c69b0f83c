let price items = List.fold_left ( + ) 0 items
let () = exit (price [ Array.length Sys.argv ])
