package main

// repeatedFlag is a flag that may be given several times. pflag's own takes a buffer for each as it is
// declared, which for all the commands comes to a tenth of the program's start.
type repeatedFlag struct {
	values *[]string
	isSet  bool
}

// repeated makes one whose default is what values holds.
func repeated(values *[]string) *repeatedFlag { return &repeatedFlag{values: values} }

func (f *repeatedFlag) Set(text string) error {
	if !f.isSet {
		*f.values = nil
		f.isSet = true
	}
	*f.values = append(*f.values, text)
	return nil
}

func (*repeatedFlag) String() string { return "" }

// Type is the name by which completion knows that it may be repeated.
func (*repeatedFlag) Type() string { return "stringArray" }
