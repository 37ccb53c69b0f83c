module shop;

struct Cart
{
    int price(int count) const { return 3 * count; }
}

int main() { return Cart().price(0); }
