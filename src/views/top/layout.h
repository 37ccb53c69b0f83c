// Lays a view of `dwell top` out on a page.
#pragma once

#include "views/top/page.h"
#include "views/top/top_view.h"

// Fills the page, and scrolls the view as far as its selection needs.
void top_lay_out(struct page *page, struct top_view *view);
